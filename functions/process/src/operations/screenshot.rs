use fetchonce_shared::model::{Failure, ScreenshotOptions, View};
use fetchonce_shared::net::rendering::RenderRequest;

use super::{Draft, Handler};
use crate::page::{Fetched, Rendered};

pub struct Screenshot<'a>(pub &'a ScreenshotOptions);

impl Handler for Screenshot<'_> {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        page.must_be_a_web_page().map(|()| Draft::NeedsTab(None))
    }

    fn configure(&self, request: &mut RenderRequest) {
        request.screenshot = self.0.clone();
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.view(View::Screenshot)?)))
    }
}
