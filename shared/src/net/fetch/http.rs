//! Single requests, with what goes wrong put as a page's failure.

use std::io::ErrorKind;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue, LOCATION, TRANSFER_ENCODING};
use reqwest::{Method, Request, Response, Version};
use url::Url;

use super::{Page, coding};
use crate::model::address::check_address;
use crate::model::{Failure, Obstacle, Reason};
use crate::net::egress::{Egress, EgressError};
use crate::system::{causes, io_causes};

pub fn check(url: &Url) -> Result<(), Failure> {
    check_address(url).map_err(|error| failure(EgressError::Rules(error)))
}

pub async fn get(egress: &Egress, url: &Url, mut headers: HeaderMap) -> Result<Response, Failure> {
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(coding::ACCEPTED));
    let mut request = Request::new(Method::GET, url.clone());
    *request.headers_mut() = headers;
    egress.send(request).await.map_err(failure)
}

fn failure(error: EgressError) -> Failure {
    match error {
        EgressError::Rules(rule) => {
            Failure::new(Reason::BlockedAddress, format!("A redirect was not followed: its address {rule}."))
        }
        EgressError::Private => Failure::new(Reason::BlockedAddress, error.to_string()),
        EgressError::Unresolved => Failure::unreachable(Obstacle::Name),
        EgressError::Shortage => Failure::shortage(),
        EgressError::Transport(error) => {
            let obstacle = obstacle(&error);
            tracing::info!(cause = format!("{:#}", anyhow::Error::new(error)), "could not load the page");
            Failure::unreachable(obstacle)
        }
    }
}

fn obstacle(error: &reqwest::Error) -> Obstacle {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    let is_cut = io_causes(error).any(|cause| {
        matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
    });
    match () {
        () if causes(error)
            .any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))) =>
        {
            Obstacle::Certificate
        }
        () if causes(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse)) => {
            Obstacle::Answer
        }
        () if error.is_connect() && !is_cut => Obstacle::Connection,
        () => Obstacle::Cut,
    }
}

/// Where `response` redirects to, if it does.
pub fn redirect(from: &Url, response: &Response) -> Result<Option<Url>, Failure> {
    let redirects = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    let Some(location) = response.headers().get(LOCATION).filter(|_| redirects) else { return Ok(None) };
    let mut to = from
        .join(&String::from_utf8_lossy(location.as_bytes()))
        .map_err(|_| Failure::unreachable(Obstacle::Redirects))?;
    if to.fragment().is_none() {
        to.set_fragment(from.fragment());
    }
    Ok(Some(to))
}

/// Adds the body, still coded, to `bytes`, and stops as soon as they are longer than `limit`.
pub async fn read_up_to(response: &mut Response, bytes: &mut Vec<u8>, limit: usize) -> Result<(), Failure> {
    let ends_with_connection = response.version() <= Version::HTTP_11
        && response.content_length().is_none()
        && !response.headers().contains_key(TRANSFER_ENCODING);
    bytes.reserve(response.content_length().unwrap_or(0).min(limit as u64) as usize);
    while bytes.len() <= limit {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => break,
            // Many servers end TLS without `close_notify`.
            Err(error)
                if ends_with_connection
                    && io_causes(&error).any(|cause| cause.kind() == ErrorKind::UnexpectedEof) =>
            {
                break;
            }
            Err(error) => return Err(failure(error.into())),
        }
    }
    Ok(())
}

/// The response with its body decoded. One that is longer than `limit` is cut soon after that.
pub async fn read(url: Url, mut response: Response, limit: usize) -> Result<Page, Failure> {
    let mut bytes = Vec::new();
    read_up_to(&mut response, &mut bytes, limit).await?;
    decoded(Page { bytes: bytes.into(), ..Page::head(url, &response) }, limit).await
}

/// Decodes the page's body, away from the threads that serve the network.
pub async fn decoded(coded: Page, limit: usize) -> Result<Page, Failure> {
    if coded.header("content-encoding").is_none() {
        return Ok(coded);
    }
    let decode = move || Ok(Page { bytes: coding::decode(&coded, limit)?, ..coded });
    tokio::task::spawn_blocking(decode).await.map_err(|_| Failure::internal())?
}
