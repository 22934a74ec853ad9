//! `fetchonce serve`.

mod connections;
mod server;
mod smtp;
mod welcome;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use fetchonce_process::convert::own_program;
use fetchonce_shared::clock::SystemClock;
use fetchonce_shared::logging;
use fetchonce_shared::settings::Settings;
pub use server::Server;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on
    #[arg(long, env = "FETCHONCE_LISTEN", value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    listen: String,

    /// The folder that holds all of the server's data
    #[arg(long, env = "FETCHONCE_DATA", value_name = "DIR", default_value = "fetchonce-data")]
    data: PathBuf,

    #[command(flatten)]
    settings: Settings,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    logging::to_terminal();
    // Each caller, page and endpoint is a socket, and the usual soft limit is 1,024 or fewer.
    rlimit::increase_nofile_limit(65_536).ok();
    let stop = stop_on_signal()?;

    let server = Server::open(&args.data, args.settings, Arc::new(SystemClock), own_program()?)?;
    let listener =
        TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    welcome::greet(&server.service, &args.data, listener.local_addr()?).await?;
    server.run(listener, stop).await
}

#[cfg(unix)]
pub fn stop_on_signal() -> std::io::Result<CancellationToken> {
    use tokio::signal::unix::{SignalKind, signal};
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move { signal.recv().await.inspect(|()| stop.cancel()) });
    }
    Ok(stop)
}

#[cfg(not(unix))]
pub fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    let stopper = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.inspect(|()| stopper.cancel()) });
    Ok(stop)
}
