use fetchonce_shared::model::{Failure, View};

use super::{Draft, Handler};
use crate::extraction::failure;
use crate::page::{Fetched, Rendered};

pub struct Html;

impl Handler for Html {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        if page.needs_tab(|| page.source.has_scripts()) {
            return Ok(Draft::NeedsTab(None));
        }
        Ok(Draft::Done(page.output(page.source.html().map_err(failure)?)))
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.view(View::Html)?)))
    }
}
