use serde_json::{Map, Value, json};

use crate::model::param::{Decimal, choice, options};
use crate::model::{Category, FileType, Format, Invalid, Need, Options, Param, Parameters, Spec, View};

pub(super) const SPEC: Spec = Spec {
    name: "pdf",
    about: "The page printed as a PDF",
    tool: "capture_pdf",
    example: "--paper-size letter -o page.pdf",
    credits: 1,
    category: Category::Page,
    format: Format::Pdf,
    schema: || json!({"type": "string", "contentEncoding": "base64"}),
    needs: &[Need::Browser],
    views: &[View::Pdf],
    is_slow: false,
};

pub type OwnOptions = PdfOptions;

choice!(Paper { A4 = "a4", Letter = "letter", Legal = "legal", Tabloid = "tabloid", A3 = "a3", A5 = "a5" });
choice!(Media { Print = "print", Screen = "screen" });

options!(PdfOptions {
    /// The size of each sheet.
    paper_size: Paper = Paper::A4,
    /// Turn the sheets on their side.
    landscape: bool = false,
    /// Print background colours and pictures.
    print_background: bool = true,
    /// In per cent.
    scale: Decimal<10, 200> = Decimal(100.0),
    /// In millimetres, on every side.
    margin: Decimal<0, 50> = Decimal(10.0),
    /// Which of the page's style sheets apply.
    media: Media = Media::Print,
    /// One sheet as tall as the page.
    single_page: bool = false,
});

impl Options for PdfOptions {
    fn from_request(parameters: &mut Parameters) -> Result<Self, Invalid> {
        Ok(parameters.body.read("pdf_options", Self::read)?.unwrap_or_default())
    }

    fn describe(keys: &mut Map<String, Value>) {
        keys.insert("pdf_options".into(), Self::schema());
    }

    fn file_type(&self) -> Option<FileType> {
        Some(FileType::Pdf)
    }
}
