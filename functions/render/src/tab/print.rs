use bytes::Bytes;
use fetchonce_shared::model::{Failure, Media, Paper};
use serde_json::json;

use super::{Tab, World, file_in};

const MM_AN_INCH: f64 = 25.4;
const PIXELS_AN_INCH: f64 = 96.0;
/// The tallest sheet that Chromium prints, in inches.
const TALLEST_SHEET: f64 = 900.0;

impl Tab<'_> {
    pub(super) async fn print(&mut self) -> Result<Bytes, Failure> {
        let (options, screen) = (&self.request.pdf, &self.request.visit.screen);
        let (short, long) = match options.paper_size {
            Paper::A3 => (297.0, 420.0),
            Paper::A4 => (210.0, 297.0),
            Paper::A5 => (148.0, 210.0),
            Paper::Letter => (215.9, 279.4),
            Paper::Legal => (215.9, 355.6),
            Paper::Tabloid => (279.4, 431.8),
        };
        let [width, mut height] =
            if options.landscape { [long, short] } else { [short, long] }.map(|mm| mm / MM_AN_INCH);
        let (margin, scale) = (options.margin.0 / MM_AN_INCH, options.scale.0 / 100.0);
        self.emulate(options.media);
        if options.single_page {
            // The page's height depends on the width that it is printed at.
            let inner = |side: f64| ((side - 2.0 * margin) * PIXELS_AN_INCH / scale) as u32;
            self.resize(inner(width), inner(height));
        }
        let paper = json!({"margin": margin, "unbroken": options.single_page});
        let pixels = self
            .run(World::Apart, include_str!("../scripts/prepare-pdf.js"), paper)
            .await?
            .as_f64()
            .unwrap_or(0.0);
        if options.single_page {
            height = (pixels * 1.01 * scale / PIXELS_AN_INCH + 2.0 * margin + 0.1).min(TALLEST_SHEET);
        }
        let command = json!({
            "paperWidth": width, "paperHeight": height, "scale": scale, "printBackground": options.print_background,
            "marginTop": margin, "marginBottom": margin, "marginLeft": margin, "marginRight": margin, "generateTaggedPDF": false,
        });
        let printed = self.page.call("Page.printToPDF", command).await?;
        // A screenshot may follow.
        self.emulate(Media::Screen);
        if options.single_page {
            self.resize(screen.viewport_width.0, screen.viewport_height.0);
        }
        file_in(&printed)
    }
}
