use std::time::Duration;

use bytes::Bytes;
use fetchonce_shared::model::{Failure, ImageFormat, Reason};
use fetchonce_shared::semaphore::KeyedSemaphore;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::{Tab, World, file_in};
use crate::strips;

/// The tallest page at twice the default width still fits.
const MOST_PIXELS: f64 = 170e6;
/// WebP cannot be put together from strips.
const MOST_WEBP_PIXELS: f64 = 40e6;
/// Chromium holds about five copies of a picture while it draws it.
const BYTES_A_PIXEL: f64 = 20.0;
/// A picture larger than this is drawn in strips.
const MOST_AT_ONCE: f64 = 16e6;
/// Small enough for two pictures to be drawn at once in the least memory.
const STRIP: f64 = 11e6;
/// One smaller than this needs no turn.
const FEW_PIXELS: f64 = 4e6;
/// A page that keeps the browser from drawing it does not keep its turn.
const LONGEST_TURN: Duration = Duration::from_secs(10);
const LARGEST_FILE: usize = 128 * 1024 * 1024;

/// How many pixels are drawn at once.
pub struct PixelBudget(KeyedSemaphore);

impl PixelBudget {
    /// Half of the browser's `memory`.
    pub fn of(memory: u64) -> Self {
        Self(KeyedSemaphore::new((memory as f64 / 2.0 / BYTES_A_PIXEL) as u32))
    }
}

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
        let scale = screen.device_scale_factor.0;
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
            return self.draw(command, &mut self.turn(view_width * view_height * scale * scale).await).await;
        };
        let is_webp = options.format == ImageFormat::Webp;
        let (longest_side, most_pixels) =
            if is_webp { (16_383.0, MOST_WEBP_PIXELS) } else { (65_500.0, MOST_PIXELS) };
        let longest_side = (longest_side / scale).floor();
        let width = width.min(longest_side);
        let pixels_a_row = width * scale * scale;
        let height = height
            .min(longest_side)
            .min(options.full_page_max_height.0.into())
            .min((most_pixels / pixels_a_row).floor());
        command["captureBeyondViewport"] = (x + width > view_width || y + height > view_height).into();
        let clipped = |mut command: Value, top: f64, rows: f64| {
            command["clip"] = json!({"x": x, "y": y + top, "width": width, "height": rows, "scale": 1});
            command
        };
        if is_webp || height * pixels_a_row <= MOST_AT_ONCE {
            return self
                .draw(clipped(command, 0.0, height), &mut self.turn(height * pixels_a_row).await)
                .await;
        }
        command["format"] = "png".into();
        // A multiple of 100, so that each strip is whole pixels at any usual scale.
        let step = (STRIP / pixels_a_row / 100.0).floor().max(1.0) * 100.0;
        let (mut strips, mut top) = (Vec::new(), 0.0);
        // Between strips the tab keeps tiles of about half a strip's worth again.
        let mut turn = self.turn(1.5 * STRIP).await;
        while height - top >= 1.0 {
            strips.push(self.draw(clipped(command.clone(), top, step.min(height - top)), &mut turn).await?);
            if strips.iter().map(Bytes::len).sum::<usize>() > LARGEST_FILE {
                return Err(Failure::too_large());
            }
            top += step;
        }
        let jpeg_quality = (options.format == ImageFormat::Jpeg).then_some(options.quality.0 as u8);
        let joined = tokio::task::spawn_blocking(move || strips::join(&strips, jpeg_quality)).await;
        joined.map_err(anyhow::Error::from).flatten().map(Bytes::from).map_err(|error| {
            tracing::error!(%error, "a screenshot's strips could not be joined");
            Failure::internal()
        })
    }

    async fn turn(&self, pixels: f64) -> Option<OwnedSemaphorePermit> {
        let turn = (pixels > FEW_PIXELS).then(|| self.resources.pixels.0.acquire("", pixels as usize))?;
        Some(self.watch.paused(turn).await)
    }

    async fn draw(&self, command: Value, turn: &mut Option<OwnedSemaphorePermit>) -> Result<Bytes, Failure> {
        let mut drawing = std::pin::pin!(self.page.call("Page.captureScreenshot", command));
        if let Ok(drawn) = timeout(LONGEST_TURN, &mut drawing).await {
            return file_in(&drawn?);
        }
        *turn = None;
        file_in(&drawing.await?)
    }
}
