//! An HTTP client that can reach public addresses only.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Proxy, Request, Response, redirect};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use url::Url;

use super::dial::{NoAddress, addresses};
use super::socks::Upstream;
use super::{ExpectedHosts, SocksProxy};
use crate::model::address::{AddressError, check_address};
use crate::settings::{ConnectTo, Settings};
use crate::system::{causes, is_shortage};

pub const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; fetchonce/", env!("CARGO_PKG_VERSION"), ")");
/// Shorter than the keep-alive time of common servers, so that few reused connections are dead.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum EgressError {
    #[error("The address {0}.")]
    Rules(AddressError),
    #[error("The host's name resolves to an address that is not public.")]
    Private,
    #[error("The host's name could not be resolved.")]
    Unresolved,
    #[error("The server is short of descriptors or memory.")]
    Shortage,
    #[error("{0}")]
    Transport(reqwest::Error),
}

/// It follows no redirect, so each hop comes back through [`Egress::send`] and is checked again.
#[derive(Clone)]
pub struct Egress {
    // A resolver is not told the port, which the operator's routes can depend on.
    http: Client,
    https: Client,
    routes: ConnectTo,
    /// The operator's proxy, and the SOCKS proxy that leads this client's own connections to it.
    proxy: Option<(Url, Arc<SocksProxy>)>,
}

impl Egress {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        Self::through(settings, None)
    }

    /// One whose connections all go through the operator's proxy, if there is one.
    pub fn residential(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let Some(proxy) = settings.residential_proxy()? else { return Ok(None) };
        let socks = SocksProxy::open(Some(Upstream {
            routes: settings.connect_to.clone(),
            proxy: Some(proxy.clone()),
            expected: None,
        }))?;
        Self::through(settings, Some((proxy, Arc::new(socks)))).map(Some)
    }

    fn through(settings: &Settings, proxy: Option<(Url, Arc<SocksProxy>)>) -> anyhow::Result<Self> {
        let (tls, routes) = (tls_config(settings.extra_ca.as_deref())?, settings.connect_to.clone());
        let client = |port| {
            // Any proxy but our own SOCKS proxy would resolve names itself, behind the guard's back.
            let builder = Client::builder().no_proxy();
            let builder = match &proxy {
                Some((_, socks)) => builder.proxy(Proxy::all(format!("socks5h://127.0.0.1:{}", socks.port))?),
                None => builder.dns_resolver(Guard { routes: routes.clone(), port }),
            };
            builder
                .redirect(redirect::Policy::none())
                .tls_backend_preconfigured(tls.clone())
                // `fetch::coding` reads more than reqwest does.
                .no_gzip()
                .no_brotli()
                .no_deflate()
                .no_zstd()
                .user_agent(USER_AGENT)
                .pool_idle_timeout(IDLE_TIMEOUT)
                // Browsers accept these faults, so servers have them.
                .http1_allow_obsolete_multiline_headers_in_responses(true)
                .http1_allow_spaces_after_header_name_in_responses(true)
                .http1_ignore_invalid_headers_in_responses(true)
                .http1_max_headers(256)
                .http1_title_case_headers()
                .build()
        };
        Ok(Self { http: client(80)?, https: client(443)?, routes, proxy })
    }

    pub async fn send(&self, request: Request) -> Result<Response, EgressError> {
        let url = request.url().clone();
        check_address(&url).map_err(EgressError::Rules)?;
        let (client, port) = if url.scheme() == "https" { (&self.https, 443) } else { (&self.http, 80) };
        let sent = client.execute(request).await.map_err(EgressError::from);
        // The SOCKS proxy refuses without saying why.
        if sent.is_err()
            && self.proxy.is_some()
            && let Err(none) = addresses(&self.routes, url.host_str().unwrap_or_default(), port).await
        {
            return Err(none.into());
        }
        sent
    }

    /// A new way out for a browser, by the same route as this client's. With `expected`, only to those hosts.
    pub fn socks(&self, expected: Option<ExpectedHosts>) -> std::io::Result<SocksProxy> {
        let proxy = self.proxy.as_ref().map(|(proxy, _)| proxy.clone());
        SocksProxy::open(Some(Upstream { routes: self.routes.clone(), proxy, expected }))
    }
}

impl From<NoAddress> for EgressError {
    fn from(none: NoAddress) -> Self {
        match none {
            NoAddress::NotPublic => Self::Private,
            NoAddress::Unresolved => Self::Unresolved,
            NoAddress::Shortage => Self::Shortage,
        }
    }
}

impl From<reqwest::Error> for EgressError {
    fn from(error: reqwest::Error) -> Self {
        let none = causes(&error).find_map(|cause| cause.downcast_ref::<NoAddress>().copied());
        match none {
            Some(none) => none.into(),
            None if is_shortage(&error) => Self::Shortage,
            // A URL's query can hold a secret.
            None => Self::Transport(error.without_url()),
        }
    }
}

/// TLS settings that trust Mozilla's roots, and those in `extra_ca`.
pub fn tls_config(extra_ca: Option<&Path>) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    if let Some(path) = extra_ca {
        let extra = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let extra = extra.with_context(|| format!("cannot read FETCHONCE_EXTRA_CA, {}", path.display()))?;
        let (added, _) = roots.add_parsable_certificates(extra);
        anyhow::ensure!(added > 0, "FETCHONCE_EXTRA_CA, {}, holds no PEM certificate", path.display());
    }
    let mut tls =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(tls)
}

struct Guard {
    routes: ConnectTo,
    port: u16,
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let (routes, port) = (self.routes.clone(), self.port);
        Box::pin(
            async move { Ok(Box::new(addresses(&routes, name.as_str(), port).await?.into_iter()) as Addrs) },
        )
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::net::egress::dial::public_only;

    #[test]
    fn only_the_public_addresses_of_a_name_are_used() {
        let found = ["10.0.0.1:80", "93.184.215.14:80", "[::1]:80"].map(|text| text.parse().unwrap());
        assert_eq!(public_only(found.into_iter()).unwrap(), [found[1]]);
    }

    /// `localhost` is the one name that resolves to loopback everywhere, so this goes in under the
    /// address rules, which would refuse it first.
    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_is_never_connected_to() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://localhost:{}/", listener.local_addr().unwrap().port());
        let egress = Egress::new(&Settings::parse_from(["test"])).unwrap();

        let refused = egress.http.get(url).send().await.map_err(EgressError::from);

        assert!(matches!(refused, Err(EgressError::Private)));
        assert!(listener.accept().is_err());
    }
}
