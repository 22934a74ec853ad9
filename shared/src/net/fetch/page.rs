use bytes::Bytes;
use reqwest::Response;
use serde::{Deserialize, Serialize};
use url::Url;

/// A response with its whole body.
#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub url: Url,
    pub status: u16,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    #[serde(with = "crate::net::base64")]
    pub bytes: Bytes,
}

impl Page {
    pub fn html(url: Url, html: impl Into<Bytes>) -> Self {
        let headers = vec![("content-type".into(), "text/html; charset=utf-8".into())];
        Self { url, status: 200, headers, bytes: html.into() }
    }

    /// All of `response` but its body.
    pub fn head(url: Url, response: &Response) -> Self {
        let headers = response
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        Self { url, status: response.status().as_u16(), headers: headers.collect(), bytes: Bytes::new() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rfind(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}
