//! Opening a connection to an address that the guard has chosen.

use std::net::SocketAddr;
use std::time::Duration;

use data_encoding::BASE64;
use futures::FutureExt;
use futures::future::select_ok;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use percent_encoding::percent_decode_str;
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;
use tower_service::Service;
use url::Url;

use crate::model::address::is_public;
use crate::settings::ConnectTo;
use crate::system::is_shortage;

/// How long one of a name's addresses is tried alone.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum NoAddress {
    #[error("the name has no public address")]
    NotPublic,
    #[error("the name was not resolved")]
    Unresolved,
    #[error("there was no descriptor to look the name up with")]
    Shortage,
}

/// Where a caller's connection to `host` may go. The connection is made to one of these, so a name
/// cannot change its meaning in between.
pub(super) async fn addresses(
    routes: &ConnectTo,
    host: &str,
    port: u16,
) -> Result<Vec<SocketAddr>, NoAddress> {
    if let Some(address) = routes.lookup(host, port) {
        return Ok(vec![address]);
    }
    match tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await {
        Ok(found) => public_only(found),
        // A resolver that cannot open a socket may say only that the name is unknown.
        Err(error) if is_shortage(&error) || TcpSocket::new_v4().is_err_and(|error| is_shortage(&error)) => {
            Err(NoAddress::Shortage)
        }
        Err(_) => Err(NoAddress::Unresolved),
    }
}

pub(super) fn public_only(found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, NoAddress> {
    let public: Vec<SocketAddr> = found.filter(|address| is_public(address.ip())).collect();
    if public.is_empty() { Err(NoAddress::NotPublic) } else { Ok(public) }
}

/// Connects to whichever of `addresses` answers first. A proxy is told the address, never the name.
pub(super) async fn connect(
    mut addresses: Vec<SocketAddr>,
    proxy: Option<&Url>,
) -> anyhow::Result<TcpStream> {
    if let Some(proxy) = proxy {
        // Few proxies reach IPv6, and each try is paid for.
        addresses.sort_by_key(SocketAddr::is_ipv6);
        return through(proxy, addresses[0]).await;
    }
    let attempt = |(address, turn): (SocketAddr, u32)| {
        sleep(HEAD_START * turn).then(move |()| TcpStream::connect(address)).boxed()
    };
    let stream = match addresses[..] {
        [only] => TcpStream::connect(only).await?,
        _ => select_ok(addresses.into_iter().zip(0..8).map(attempt)).await?.0,
    };
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn through(proxy: &Url, address: SocketAddr) -> anyhow::Result<TcpStream> {
    let (host, port) = (proxy.host_str().unwrap_or_default(), proxy.port_or_known_default().unwrap_or(1080));
    let (via, target) = (format!("http://{host}:{port}").parse()?, format!("https://{address}").parse()?);
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (!proxy.username().is_empty())
        .then(|| (decoded(proxy.username()), decoded(proxy.password().unwrap_or_default())));
    let stream = if proxy.scheme() == "http" {
        let mut tunnel = Tunnel::new(via, HttpConnector::new());
        if let Some((user, password)) = login {
            tunnel = tunnel.with_auth(
                format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes())).try_into()?,
            );
        }
        tunnel.call(target).await?
    } else {
        let socks = SocksV5::new(via, HttpConnector::new());
        login
            .into_iter()
            .fold(socks, |socks, (user, password)| socks.with_auth(user, password))
            .call(target)
            .await?
    };
    Ok(stream.into_inner())
}
