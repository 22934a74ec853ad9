use fetchonce_shared::model::{AuditOptions, Failure, View};
use fetchonce_shared::net::rendering::RenderRequest;

use super::{Draft, Handler};
use crate::page::{Fetched, Rendered};

pub struct Lighthouse<'a>(pub &'a AuditOptions);

impl Handler for Lighthouse<'_> {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        page.must_be_a_web_page().map(|()| Draft::NeedsOwnBrowser)
    }

    fn configure(&self, request: &mut RenderRequest) {
        request.audit = self.0.clone();
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.view(View::Lighthouse)?)))
    }
}
