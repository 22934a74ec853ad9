use fetchonce_shared::model::Failure;

use super::{Draft, Handler};
use crate::extraction::failure;
use crate::page::{Fetched, Rendered};

pub struct Meta;

impl Handler for Meta {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        if page.needs_tab(|| {
            page.main_reader.sign_of_more().is_some() && (page.has_browser || !page.source.has_title())
        }) {
            return Ok(Draft::NeedsTab(None));
        }
        Ok(Draft::Done(page.output(page.source.meta().map_err(failure)?)))
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.source()?.meta().map_err(failure)?)))
    }
}
