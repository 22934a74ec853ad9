use fetchonce_shared::model::Failure;

use super::{Draft, Handler};
use crate::extraction::failure;
use crate::page::{Fetched, Rendered};

pub struct Markdown;

impl Handler for Markdown {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        let made = || page.reader.markdown().map(|markdown| page.output(markdown));
        if !page.needs_tab_for(page.reader) {
            return made().map(Draft::Done).map_err(failure);
        }
        let may_stand_in = !page.must_render && !page.reader.is_only_a_shell();
        Ok(Draft::NeedsTab(may_stand_in.then(made).and_then(Result::ok)))
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        Ok(Draft::Done(page.output(page.reader()?.markdown().map_err(failure)?)))
    }
}
