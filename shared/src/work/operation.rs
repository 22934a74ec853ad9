use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Markdown,
    Html,
    Meta,
    Screenshot,
    Pdf,
    Console,
    Technologies,
    Lighthouse,
    Keywords,
    Summarize,
    Extract,
    Scrape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultType {
    Text,
    Json,
}

/// What the operator must have set up, beyond plain HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Need {
    Browser,
    Lighthouse,
    Model,
    Proxy,
}

pub struct Spec {
    pub name: &'static str,
    pub result: ResultType,
    pub credits: i64,
    /// The value of `X-Quota-Category`.
    pub category: &'static str,
    pub needs: &'static [Need],
    pub about: &'static str,
}

impl Operation {
    pub const ALL: [Self; 12] = [
        Self::Markdown,
        Self::Html,
        Self::Meta,
        Self::Screenshot,
        Self::Pdf,
        Self::Console,
        Self::Technologies,
        Self::Lighthouse,
        Self::Keywords,
        Self::Summarize,
        Self::Extract,
        Self::Scrape,
    ];

    #[rustfmt::skip]
    pub const fn spec(self) -> Spec {
        use Need::{Browser, Lighthouse, Model};
        use ResultType::{Json, Text};
        let (name, result, credits, category, needs, about): (_, _, _, _, &[Need], _) = match self {
            Self::Markdown => ("markdown", Text, 1, "ai", &[], "The page's main content as Markdown"),
            Self::Html => ("html", Text, 1, "page", &[], "The page's HTML after its scripts have run"),
            Self::Meta => ("meta", Json, 1, "page", &[], "Title, authors, dates, pictures and other metadata"),
            Self::Screenshot => ("screenshot", Text, 1, "page", &[Browser], "A picture of the page"),
            Self::Pdf => ("pdf", Text, 1, "page", &[Browser], "The page printed as a PDF"),
            Self::Console => ("console", Json, 1, "page", &[Browser], "The errors and warnings of the page's scripts"),
            Self::Technologies => ("technologies", Json, 1, "page", &[], "What the page is built with"),
            Self::Lighthouse => ("lighthouse", Json, 2, "page", &[Browser, Lighthouse], "A Lighthouse audit"),
            Self::Keywords => ("keywords", Json, 15, "ai", &[], "The page's key phrases, best first"),
            Self::Summarize => ("summarize", Text, 17, "ai", &[Model], "A summary of the page, in Markdown"),
            Self::Extract => ("extract", Json, 24, "ai", &[Model], "The values that you name, found in the page"),
            Self::Scrape => ("scrape", Json, 0, "page", &[], "Several operations from one visit"),
        };
        Spec { name, result, credits, category, needs, about }
    }

    pub fn always_renders(self) -> bool {
        self.spec().needs.contains(&Need::Browser)
    }

    /// Whether it uses a model, if there is one.
    pub fn asks_a_model(self) -> bool {
        matches!(self, Self::Keywords | Self::Summarize | Self::Extract)
    }

    /// Whether it gives the page's Markdown, or reads it.
    pub fn reads_markdown(self) -> bool {
        self == Self::Markdown || self.asks_a_model()
    }

    /// Whether its result is Base64 of a file.
    pub fn gives_a_file(self) -> bool {
        matches!(self, Self::Screenshot | Self::Pdf)
    }

    pub fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.name() == name)
    }
}
