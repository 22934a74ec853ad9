use fetchonce_shared::model::{Failure, View};

use super::{Draft, Handler};
use crate::page::{Fetched, Rendered};

pub struct Console;

impl Handler for Console {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        page.must_be_a_web_page().map(|()| Draft::NeedsTab(None))
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.view(View::Console)?)))
    }
}
