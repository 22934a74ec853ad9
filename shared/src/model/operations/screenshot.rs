use serde_json::{Map, Value, json};

use crate::model::param::{Text, Whole, choice, options, properties};
use crate::model::{
    Category, FileType, Format, Invalid, LiveSelector, Need, Options, Param, Parameters, Screen, Selectors,
    Spec, View,
};

pub(super) const SPEC: Spec = Spec {
    name: "screenshot",
    about: "A picture of the page",
    tool: "capture_screenshot",
    example: "--full-page=false --block-cookie-banners -o page.png",
    credits: 1,
    category: Category::Page,
    format: Format::Image,
    schema: || json!({"type": "string", "contentEncoding": "base64"}),
    needs: &[Need::Browser],
    views: &[View::Screenshot],
    is_slow: false,
};

pub type OwnOptions = ScreenshotOptions;

choice!(ImageFormat { Png = "png", Jpeg = "jpeg", Webp = "webp" });

options!(ScreenshotOptions {
    /// The whole page, and not only the viewport.
    full_page: bool = true,
    /// Where a full page is cut off, in CSS pixels.
    full_page_max_height: Whole<1, 30_000> = Whole(30_000),
    /// The image's file format.
    format: ImageFormat = ImageFormat::Png,
    /// For JPEG and WebP.
    quality: Whole<1, 100> = Whole(80),
    /// Only the first element that matches.
    selector: Option<LiveSelector> = None,
    /// Leave the default white background transparent.
    omit_background: bool = false,
    /// Hide the elements that match, and keep their space.
    hide_selectors: Selectors<LiveSelector> = Selectors::default(),
    /// CSS to add to the page.
    styles: Text<50_000> = Text::default(),
});

impl Options for ScreenshotOptions {
    fn from_request(parameters: &mut Parameters) -> Result<Self, Invalid> {
        let mut keys = parameters.body.group("screenshot_options")?;
        let mut options = Self::take(&mut keys)?;
        parameters.screen = Screen::take(&mut keys)?;
        keys.finish("screenshot_options")?;
        // So that requests that must give the same result are the same work.
        if options.format == ImageFormat::Png {
            options.quality = Self::default().quality;
        }
        Ok(options)
    }

    fn describe(keys: &mut Map<String, Value>) {
        let mut schema = Self::schema();
        for (key, option) in properties(Screen::schema()) {
            schema["properties"][key] = option;
        }
        keys.insert("screenshot_options".into(), schema);
    }

    fn file_type(&self) -> Option<FileType> {
        Some(match self.format {
            ImageFormat::Png => FileType::Png,
            ImageFormat::Jpeg => FileType::Jpeg,
            ImageFormat::Webp => FileType::Webp,
        })
    }
}
