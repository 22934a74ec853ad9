use fetchonce_shared::model::{Failure, PdfOptions, View};
use fetchonce_shared::net::rendering::RenderRequest;

use super::{Draft, Handler};
use crate::page::{Fetched, Rendered};

pub struct Pdf<'a>(pub &'a PdfOptions);

impl Handler for Pdf<'_> {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        page.must_be_a_web_page().map(|()| Draft::NeedsTab(None))
    }

    fn configure(&self, request: &mut RenderRequest) {
        request.pdf = self.0.clone();
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.view(View::Pdf)?)))
    }
}
