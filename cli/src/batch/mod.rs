//! `fetchonce batch`: one operation on a list of addresses, into a folder.

mod list;
mod manifest;

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::PathBuf;

use anyhow::Context;
use axum::http::Method;
use clap::{ArgMatches, Args as _, Command, FromArgMatches};
use fetchonce_shared::ids::digest;
use fetchonce_shared::model::{Format, Operation};
use fetchonce_shared::semaphore::KeyedSemaphore;
use futures::TryStreamExt;
use futures::stream::FuturesUnordered;
use indicatif::{ProgressBar, ProgressStyle};
use list::Row;
use manifest::{Entry, Manifest, Status, replace};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::client::{self, Client, Connection, header, succeeded};
use crate::exit::{Exit, Stop, harmless};
use crate::{flags, operate};

const EXAMPLES: &str = "Examples:\n  fetchonce batch urls.txt --out pages\n  \
    fetchonce batch export.csv --column Website --operation screenshot --out shots\n\n\
    Run the same command again to resume. What is done is not paid for again, and what failed is tried again.";

#[derive(clap::Args)]
struct Args {
    /// Addresses, one a line or in a CSV file; - for standard input
    file: PathBuf,

    /// The folder for the results and manifest.jsonl
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    /// What to make of each page
    #[arg(long, default_value = "markdown", value_parser = Operation::ALL.map(Operation::name), ignore_case = true)]
    operation: String,

    /// The column with the addresses: its name, its number, or `line` for whole lines [default: found]
    #[arg(long)]
    column: Option<String>,

    /// How many pages at once. The server's own limit is kept too
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=1000))]
    at_once: u32,

    /// How many pages of one host at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=1000))]
    per_site: u32,

    /// Print the totals as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

struct Batch {
    client: Client,
    manifest: Manifest,
    operation: Operation,
    body: Value,
    folder: PathBuf,
    progress: ProgressBar,
}

pub fn command() -> Command {
    let command = Args::augment_args(Command::new("batch")).args(flags::of(Operation::Scrape));
    command.about("One operation on every address in a list").after_help(EXAMPLES)
}

pub async fn run(given: &ArgMatches) -> anyhow::Result<()> {
    let (args, body) = (Args::from_arg_matches(given)?, flags::body(Operation::Scrape, given)?);
    let operation = Operation::named(&args.operation.to_lowercase()).context("clap has checked it")?;
    let rows = read(&args)
        .map_err(|why| Exit::Invalid.with(format!("cannot use {}: {why}", args.file.display())))?;
    let manifest = Manifest::open(&args.out, json!({"operation": operation, "options": body}));
    let manifest = manifest.with_context(|| format!("cannot use the folder {}", args.out.display()))?;
    let client = Client::connect(args.connection).await?;
    let standing = client::json(&succeeded(client.insist(Method::GET, "/usage", None, &Value::Null).await?)?);
    let at_once = standing["concurrency_limit"].as_u64().unwrap_or(u64::MAX).clamp(1, args.at_once.into());

    let mut seen = HashSet::new();
    let distinct: Vec<(u64, &Url)> = rows
        .iter()
        .filter_map(|row| Some((row.line, row.url.as_ref().ok()?)))
        .filter(|(_, url)| seen.insert(*url))
        .collect();
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} pages, {eta} left")?;
    let batch = Batch {
        client,
        manifest,
        operation,
        body,
        folder: args.out,
        progress: ProgressBar::new(distinct.len() as u64).with_style(style),
    };
    rows.iter().for_each(|row| {
        row.url.as_ref().err().into_iter().for_each(|why| batch.complain(row.line, &row.text, why))
    });

    let (sites, turns) = (KeyedSemaphore::new(args.per_site), Semaphore::new(at_once as usize));
    let page = async |(line, url): (u64, &Url)| {
        let _site = sites.acquire(url.host_str().unwrap_or_default().trim_start_matches("www."), 1).await;
        let _turn = turns.acquire().await;
        Box::pin(batch.settle(line, url)).await.inspect(|()| batch.progress.inc(1))
    };
    let ran = distinct.into_iter().map(page).collect::<FuturesUnordered<_>>().try_collect::<()>().await;
    batch.progress.finish_and_clear();
    let all_done = batch.report(&rows, args.json)?;
    ran.context("stopped; run the same command again to resume")?;
    if all_done {
        Ok(())
    } else {
        Err(Exit::Failed.with("some rows gave no result; manifest.jsonl says why").into())
    }
}

fn read(args: &Args) -> Result<Vec<Row>, String> {
    let mut bytes = Vec::new();
    let read = match args.file.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(&args.file).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|error| error.to_string()).and_then(|_| list::read(&bytes, args.column.as_deref()))
}

impl Batch {
    fn complain(&self, line: u64, text: &str, why: &str) {
        self.progress.suspend(|| eprintln!("{}", harmless(&format!("line {line}, {text:.200}: {why}"))));
    }

    /// Takes one address as far as it will go. An error stops the whole batch.
    async fn settle(&self, line: u64, url: &Url) -> anyhow::Result<()> {
        let mut entry = Entry { line, ..self.manifest.entry(url.as_str()) };
        if entry.status == Status::Done
            && entry.file.as_ref().is_some_and(|file| self.folder.join(file).exists())
        {
            return Ok(());
        }
        let mut answer = None;
        if let Some(token) = entry.token.as_ref().filter(|_| entry.status != Status::Failed) {
            // A token that is unknown or stale belongs to another server, or to long ago.
            answer = Some(self.client.outcome(token).await?)
                .filter(|answer| !matches!(answer.status().as_u16(), 404 | 410));
        }
        let answer = match answer {
            Some(answer) => answer,
            None => {
                let mut body = self.body.clone();
                body["url"] = url.as_str().into();
                let (path, key) = (
                    format!("/{}", self.operation.name()),
                    digest(format!("{} {} {url}", self.manifest.id, entry.failures)),
                );
                let token = header(
                    &succeeded(self.client.insist(Method::POST, &path, Some(&key), &body).await?)?,
                    "x-result-token",
                )
                .map(str::to_owned);
                (entry.status, entry.token) =
                    (Status::Accepted, token.clone().filter(|_| self.client.is_lasting()));
                self.manifest.record(&entry)?;
                self.client.outcome(&token.unwrap_or_default()).await?
            }
        };
        entry.cost = header(&answer, "x-quota-cost").and_then(|cost| cost.parse().ok()).unwrap_or(0);
        match succeeded(answer) {
            Ok(answer) => {
                let file = self.file_name(url);
                replace(&self.folder.join(&file), &operate::content(self.operation, &answer)?)?;
                (entry.status, entry.file, entry.error) = (Status::Done, Some(file), None);
            }
            Err(Stop { exit: Exit::Failed, message }) => {
                self.complain(line, url.as_str(), &message);
                (entry.status, entry.error, entry.failures) =
                    (Status::Failed, Some(message), entry.failures + 1);
            }
            Err(stop) => return Err(stop.into()),
        }
        self.manifest.record(&entry)
    }

    /// Readable, and different for each address.
    fn file_name(&self, url: &Url) -> String {
        let place = format!("{}{}", url.host_str().unwrap_or_default(), url.path()).to_lowercase();
        let words: Vec<&str> = place
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let ending = match self.operation.spec().format {
            Format::Image => {
                self.body["screenshot_options"]["format"].as_str().unwrap_or("png").trim().to_lowercase()
            }
            Format::Html => "html".into(),
            Format::Pdf => "pdf".into(),
            Format::Json => "json".into(),
            Format::Markdown => "md".into(),
        };
        format!("{:.80}-{:.10}.{ending}", words.join("-"), digest(url.as_str()))
    }

    /// Writes the manifest and prints the totals. Returns whether every row has its result.
    fn report(&self, rows: &[Row], as_json: bool) -> anyhow::Result<bool> {
        let entry = |row: &Row| match &row.url {
            Ok(url) => Entry { line: row.line, ..self.manifest.entry(url.as_str()) },
            Err(why) => Entry {
                line: row.line,
                url: row.text.clone(),
                status: Status::Invalid,
                error: Some(why.clone()),
                ..Entry::default()
            },
        };
        let entries: Vec<Entry> = rows.iter().map(entry).collect();
        self.manifest.finish(&entries)?;
        let count = |status| entries.iter().filter(|entry| entry.status == status).count();
        let (done, failed, invalid) = (count(Status::Done), count(Status::Failed), count(Status::Invalid));
        let left = entries.len() - done - failed - invalid;
        let credits: i64 =
            entries.iter().map(|entry| (&entry.url, entry.cost)).collect::<BTreeMap<_, _>>().values().sum();
        match as_json {
            true => println!(
                "{}",
                json!({"done": done, "failed": failed, "invalid": invalid, "left": left, "credits": credits})
            ),
            false => println!(
                "{done} done, {failed} failed, {invalid} not addresses, {left} left; {credits} credits. See {}.",
                self.folder.join("manifest.jsonl").display()
            ),
        }
        Ok(done == entries.len())
    }
}
