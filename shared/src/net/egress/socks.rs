//! A SOCKS5 listener on loopback, for clients that open their own connections, as a browser does.
//! It is their only way out, and each connection passes the guard.

use std::collections::HashSet;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::dial::{self, NoAddress};
use crate::settings::ConnectTo;
use crate::system::is_shortage;

const MOST_CONNECTIONS: usize = 512;
/// A browser may connect to a host before it has a request for it.
const TO_BE_EXPECTED: Duration = Duration::from_secs(2);

/// The hosts that a page has asked for so far.
pub type ExpectedHosts = watch::Receiver<HashSet<String>>;

/// Dropping it closes the listener and every connection made through it.
pub struct SocksProxy {
    pub port: u16,
    hang_up: Arc<Notify>,
    ran_short: Arc<AtomicBool>,
    _serving: AbortOnDropHandle<()>,
}

pub(super) struct Upstream {
    pub routes: ConnectTo,
    pub proxy: Option<Url>,
    pub expected: Option<ExpectedHosts>,
}

impl SocksProxy {
    /// A SOCKS proxy that lets nothing through.
    pub fn refusing() -> io::Result<Self> {
        Self::open(None)
    }

    /// Ends the connections that are open now.
    pub fn hang_up(&self) {
        self.hang_up.notify_one();
    }

    /// Whether a connection failed for a lack of ours, so that the page may be missing something.
    pub fn ran_short(&self) -> bool {
        self.ran_short.load(Ordering::Relaxed)
    }

    pub(super) fn open(beyond: Option<Upstream>) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (port, listener, beyond) =
            (listener.local_addr()?.port(), TcpListener::from_std(listener)?, beyond.map(Arc::new));
        let (hang_up, ran_short) = (Arc::new(Notify::new()), Arc::<AtomicBool>::default());
        let (told, short) = (hang_up.clone(), ran_short.clone());
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let accepted = tokio::select! {
                    accepted = listener.accept() => accepted,
                    () = told.notified() => {
                        connections.abort_all();
                        continue;
                    }
                };
                while connections.try_join_next().is_some() {}
                match (accepted, &beyond) {
                    (Ok((client, _)), Some(beyond)) if connections.len() < MOST_CONNECTIONS => {
                        drop(connections.spawn(relay(client, beyond.clone(), short.clone())))
                    }
                    (Ok(_), _) => {}
                    (Err(_), _) => sleep(Duration::from_millis(50)).await,
                }
            }
        });
        Ok(Self { port, hang_up, ran_short, _serving: AbortOnDropHandle::new(serving) })
    }
}

async fn relay(mut client: TcpStream, beyond: Arc<Upstream>, ran_short: Arc<AtomicBool>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (host, port) = greet(&mut client).await?;
    if let Some(mut expected) = beyond.expected.clone()
        && !timeout(TO_BE_EXPECTED, expected.wait_for(|hosts| hosts.contains(&host)))
            .await
            .is_ok_and(|found| found.is_ok())
    {
        return reply(&mut client, 2).await;
    }
    let server = match dial::addresses(&beyond.routes, &host, port).await {
        Ok(addresses) => dial::connect(addresses, beyond.proxy.as_ref()).await,
        Err(none) => {
            ran_short.fetch_or(matches!(none, NoAddress::Shortage), Ordering::Relaxed);
            return reply(&mut client, 2).await;
        }
    };
    match server {
        Ok(mut server) => {
            reply(&mut client, 0).await?;
            copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
        Err(error) => {
            ran_short.fetch_or(is_shortage(&*error), Ordering::Relaxed);
            if beyond.proxy.is_some() {
                tracing::warn!(cause = format!("{error:#}"), "the residential proxy made no connection");
            }
            reply(&mut client, 4).await
        }
    }
}

/// Reads the request, as in RFC 1928. Only TCP connections are made.
async fn greet(client: &mut TcpStream) -> io::Result<(String, u16)> {
    let [_, methods] = client.read_u16().await?.to_be_bytes();
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[5, 0]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [5, 1, _, 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [5, 1, _, 4] => Ipv6Addr::from(client.read_u128().await?).to_string(),
        [5, 1, _, 3] => {
            let mut name = vec![0; client.read_u8().await?.into()];
            client.read_exact(&mut name).await?;
            String::from_utf8(name).map_err(io::Error::other)?
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    Ok((host, client.read_u16().await?))
}

async fn reply(client: &mut TcpStream, code: u8) -> io::Result<()> {
    client.write_all(&[5, code, 0, 1, 0, 0, 0, 0, 0, 0]).await
}
