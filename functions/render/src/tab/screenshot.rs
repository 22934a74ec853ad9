use bytes::Bytes;
use fetchonce_shared::model::{Failure, ImageFormat, Reason};
use serde_json::{Value, json};

use super::{Tab, World, file_in};

/// About 680 MB while it is drawn. The tallest page at twice the default width still fits.
const MOST_PIXELS: f64 = 170e6;

impl Tab<'_> {
    pub(super) async fn screenshot(&mut self) -> Result<Bytes, Failure> {
        let (options, screen) = (&self.request.screenshot, &self.request.visit.screen);
        let hidden = options.hide_selectors.0.iter().map(|selector| {
            format!("{} {{ visibility: hidden !important; opacity: 0 !important }}\n", selector.0)
        });
        let css = hidden.collect::<String>() + &options.styles.0;
        let subject = self
            .run(
                World::Page,
                include_str!("../scripts/prepare-screenshot.js"),
                json!({"css": css, "selector": options.selector}),
            )
            .await?;
        if options.omit_background {
            self.page.send(
                "Emulation.setDefaultBackgroundColorOverride",
                json!({"color": {"r": 0, "g": 0, "b": 0, "a": 0}}),
            );
        }
        let mut command = json!({"format": options.format, "optimizeForSpeed": true});
        if options.format != ImageFormat::Png {
            command["quality"] = options.quality.0.into();
        }
        let (view_width, view_height) =
            (f64::from(screen.viewport_width.0), f64::from(screen.viewport_height.0));
        let number = |value: &Value| value.as_f64().unwrap_or(0.0);
        let [x, y, width, height] = if options.selector.is_some() {
            let area = ["x", "y", "width", "height"].map(|side| number(&subject[side]));
            let missing = || {
                Failure::new(
                    Reason::SelectorNotFound,
                    "No element that can be seen matched screenshot_options.selector.",
                )
            };
            Some(area).filter(|[.., width, height]| *width >= 1.0 && *height >= 1.0).ok_or_else(missing)?
        } else if options.full_page {
            let metrics = self.page.call("Page.getLayoutMetrics", json!({})).await?;
            [0.0, 0.0, view_width, number(&metrics["cssContentSize"]["height"]).ceil().max(view_height)]
        } else {
            return file_in(&self.page.call("Page.captureScreenshot", command).await?);
        };
        let scale = screen.device_scale_factor.0;
        let longest_side =
            (if options.format == ImageFormat::Webp { 16_383.0 } else { 65_500.0 } / scale).floor();
        let width = width.min(longest_side);
        let height = height
            .min(longest_side)
            .min(options.full_page_max_height.0.into())
            .min((MOST_PIXELS / (width * scale * scale)).floor());
        command["clip"] = json!({"x": x, "y": y, "width": width, "height": height, "scale": 1});
        command["captureBeyondViewport"] = (x + width > view_width || y + height > view_height).into();
        file_in(&self.page.call("Page.captureScreenshot", command).await?)
    }
}
