//! Single requests, with what goes wrong put as a page's failure.

use crate::model::address::check_address;
use crate::model::{Failure, Reason};
use crate::net::egress::{Egress, EgressError};
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, Request, Response};
use url::Url;

pub fn check(url: &Url) -> Result<(), Failure> {
    check_address(url).map_err(|error| failure(EgressError::Rules(error)))
}

pub async fn get(egress: &Egress, url: &Url, headers: HeaderMap) -> Result<Response, Failure> {
    let send = || {
        let mut request = Request::new(Method::GET, url.clone());
        *request.headers_mut() = headers.clone();
        egress.send(request)
    };
    match send().await {
        // A server may close a kept connection just as it is used again.
        Err(EgressError::Transport(error)) if !error.is_connect() => send().await,
        sent => sent,
    }
    .map_err(failure)
}

fn failure(error: EgressError) -> Failure {
    match error {
        EgressError::Rules(rule) => {
            Failure::new(Reason::BlockedAddress, format!("A redirect was not followed: its address {rule}."))
        }
        EgressError::Private => Failure::new(Reason::BlockedAddress, error.to_string()),
        EgressError::Transport(error) => {
            tracing::info!(cause = format!("{:#}", anyhow::Error::new(error)), "could not load the page");
            Failure::unreachable()
        }
    }
}

/// Where `response` redirects to, if it does.
pub fn redirect(from: &Url, response: &Response) -> Result<Option<Url>, Failure> {
    let redirects = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    let Some(location) = response.headers().get(LOCATION).filter(|_| redirects) else { return Ok(None) };
    let mut to =
        from.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|_| Failure::unreachable())?;
    if to.fragment().is_none() {
        to.set_fragment(from.fragment());
    }
    Ok(Some(to))
}

/// Adds the decompressed body to `bytes`, and stops as soon as they are longer than `limit`.
pub async fn read_up_to(response: &mut Response, bytes: &mut Vec<u8>, limit: usize) -> Result<(), Failure> {
    bytes.reserve(response.content_length().unwrap_or(0).min(limit as u64) as usize);
    while bytes.len() <= limit
        && let Some(chunk) =
            response.chunk().await.map_err(|error| failure(EgressError::Transport(error.without_url())))?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(())
}
