//! Reads one job a line from standard input, and answers each with a line of JSON.
//! The Python scripts beside this crate drive it.

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fetchonce_extract::Input;
use fetchonce_extract::content::{Bags, Extent, Features, Model, Outline, Row, furniture};
use fetchonce_extract::{Content, Document, Opened, STACK_SIZE, Source};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Command {
    task: Task,
    html: PathBuf,
    url: Url,
    /// The built-in one if absent.
    model: Option<PathBuf>,
    /// Where feature rows go, as raw 32-bit floats.
    rows: Option<PathBuf>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Blocks,
    BlockRows,
    RegionRows,
    Markdown,
    /// The Markdown of all that is visible.
    Everything,
    Meta,
    SignOfMore,
    #[cfg(feature = "peers")]
    Peer,
}

fn main() -> anyhow::Result<()> {
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(serve)?.join().expect("a job panicked")
}

fn serve() -> anyhow::Result<()> {
    let mut models = HashMap::<PathBuf, Model>::new();
    for line in std::io::stdin().lock().lines() {
        let job: Command = serde_json::from_str(&line?)?;
        if let Some(path) = job.model.as_ref().filter(|path| !models.contains_key(*path)) {
            models.insert(path.clone(), serde_json::from_slice(&std::fs::read(path)?)?);
        }
        let model = job.model.as_ref().map_or(Model::built_in(), |path| &models[path]);
        let page = Input::html(job.url.clone(), std::fs::read(&job.html)?);
        let started = Instant::now();
        let result = run(&job, &page, model)?;
        let answer = json!({"ms": started.elapsed().as_secs_f64() * 1000.0, "result": result});
        std::io::stdout().write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}

fn run(job: &Command, page: &Input, model: &Model) -> anyhow::Result<Value> {
    let deadline = Instant::now() + Duration::from_secs(60);
    let content = if matches!(job.task, Task::Everything) { Content::All } else { Content::Main };
    let open = || match Source::open(page.clone(), content.clone(), &[], deadline) {
        Ok(Opened::Source(source)) => Some(source),
        _ => None,
    };
    Ok(match job.task {
        Task::Markdown | Task::Everything => {
            open().and_then(|source| source.reader_with(model).markdown().ok()).unwrap_or_default().into()
        }
        Task::Meta => open().and_then(|source| source.meta().ok()).unwrap_or_default().into(),
        Task::SignOfMore => open().and_then(|source| source.reader_with(model).sign_of_more()).into(),
        #[cfg(feature = "peers")]
        Task::Peer => peer(page).into(),
        Task::Blocks | Task::BlockRows | Task::RegionRows => {
            describe(job, &Document::parse(page, deadline).unwrap_or(Document::blank(&page.url)), model)?
        }
    })
}

/// What the trainer needs of a page. Rows go to the job's file, and the rest is returned.
fn describe(job: &Command, document: &Document, model: &Model) -> anyhow::Result<Value> {
    let outline = Outline::of(document, Extent::Page);
    let Some(path) = &job.rows else {
        return Ok(json!({"texts": outline.texts().collect::<Vec<_>>(), "bags": Bags::of(&outline)}));
    };
    let features = Features::of(&outline, model);
    let mut bytes = Vec::new();
    let mut write = |row: &Row| bytes.extend(row.values().iter().flat_map(|value| value.to_le_bytes()));
    let mut spans = Vec::new();
    if matches!(job.task, Task::RegionRows) {
        furniture::describe_all(&features, |row, [own, parent]| {
            write(row);
            spans.push([own.start, own.end, parent.start, parent.end]);
        });
    } else {
        let mut row = Row::default();
        for block in 0..outline.texts().len() {
            features.describe(block, &mut row);
            write(&row);
        }
    }
    std::fs::File::options().create(true).append(true).open(path)?.write_all(&bytes)?;
    Ok(json!(spans))
}

#[cfg(feature = "peers")]
fn peer(page: &Input) -> String {
    let options = rs_trafilatura::Options {
        url: Some(page.url.to_string()),
        output_markdown: true,
        ..Default::default()
    };
    let read = rs_trafilatura::extract_with_options(&String::from_utf8_lossy(&page.bytes), &options);
    read.map(|read| read.content_markdown.unwrap_or(read.content_text)).unwrap_or_default()
}
