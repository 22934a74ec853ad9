//! Fetching and remembering a site's robots.txt.

use std::sync::Arc;
use std::time::Duration;

use crate::ids::OrgId;
use crate::model::{Failure, Reason};
use crate::net::egress::Egress;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use reqwest::header::HeaderMap;
use tokio::time::Instant;
use url::{Origin, Position, Url};

use super::http;
use super::rules::Rules;

/// The RFC asks for at least this much to be read, and at least five redirects to be followed.
const MAX_FILE: usize = 500 * 1024;
const MAX_REDIRECTS: usize = 10;
const CACHE_LIFE: Duration = Duration::from_mins(5);
const CACHE_BYTES: u64 = 4 * 1024 * 1024;

struct Fetched {
    rules: Rules,
    at: Instant,
}

#[derive(Clone)]
struct BySize;

impl<K> Weighter<K, Arc<Fetched>> for BySize {
    fn weight(&self, _: &K, fetched: &Arc<Fetched>) -> u64 {
        fetched.rules.size() as u64 + 256
    }
}

pub struct Robots {
    cache: Cache<(OrgId, Origin), Arc<Fetched>, BySize>,
}

impl Robots {
    pub fn new() -> Self {
        Self { cache: Cache::with_weighter(4096, CACHE_BYTES, BySize) }
    }

    pub async fn check(&self, egress: &Egress, org: &OrgId, url: &Url) -> Result<(), Failure> {
        let site = (org.clone(), url.origin());
        // Only a yes is taken from the cache, so that a failure is never cached.
        let (cached, path) = (self.cache.get(&site), &url[Position::BeforePath..Position::AfterQuery]);
        if cached.is_some_and(|cached| cached.at.elapsed() < CACHE_LIFE && cached.rules.allow(path)) {
            return Ok(());
        }
        let rules = Rules::parse(&String::from_utf8_lossy(&Self::file(egress, url).await?));
        let allowed = rules.allow(path);
        self.cache.insert(site, Arc::new(Fetched { rules, at: Instant::now() }));
        allowed.then_some(()).ok_or_else(|| refusal("does not allow this page to be fetched"))
    }

    /// A site without the file has an empty one.
    async fn file(egress: &Egress, page: &Url) -> Result<Vec<u8>, Failure> {
        let mut file = Vec::new();
        let mut url = page.join("/robots.txt").map_err(|_| Failure::unreachable())?;
        for _ in 0..=MAX_REDIRECTS {
            let mut response = http::get(egress, &url, HeaderMap::new()).await?;
            let status = response.status();
            if let Some(next) = http::redirect(&url, &response)? {
                url = next;
            } else if status.is_server_error() {
                return Err(refusal(&format!(
                    "answered with HTTP status {}, which forbids every page",
                    status.as_u16()
                )));
            } else if status.is_success() {
                http::read_up_to(&mut response, &mut file, MAX_FILE).await?;
                break;
            } else {
                // Reading it lets the page use the same connection.
                if response.content_length().is_some_and(|length| length < 16 * 1024) {
                    http::read_up_to(&mut response, &mut Vec::new(), MAX_FILE).await.ok();
                }
                break;
            }
        }
        Ok(whole_lines(file))
    }
}

/// A rule that is cut short would match more than it should.
fn whole_lines(mut file: Vec<u8>) -> Vec<u8> {
    if file.len() > MAX_FILE {
        file.truncate(file[..=MAX_FILE].iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(0));
    }
    file
}

fn refusal(what: &str) -> Failure {
    Failure::new(Reason::Robots, format!("The site's robots.txt {what}."))
}
