//! The whole service on a loopback port and a temporary folder, for a command that has no server.

use std::sync::Arc;

use clap::Parser;
use fetchonce_process::convert::own_program;
use fetchonce_shared::clock::SystemClock;
use fetchonce_shared::settings::Settings;
use reqwest::Url;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::exit::Exit;
use crate::serve::Server;

pub struct OwnServer {
    _folder: TempDir,
}

impl OwnServer {
    /// Also gives its address and a key.
    pub async fn start() -> anyhow::Result<(Self, Url, String)> {
        let settings =
            Settings::try_parse_from(["fetchonce"]).map_err(|error| Exit::Invalid.with(error.to_string()))?;
        let folder = tempfile::Builder::new().prefix("fetchonce-").tempdir()?;
        let server = Server::open(folder.path(), settings, Arc::new(SystemClock), own_program()?)?;
        let accounts = &server.service.accounts;
        let org = accounts.draft_org("Local".into());
        let project = accounts.draft_project(&org.id, "Local".into());
        let (key, _) = tokio::try_join!(accounts.create_project(&project), accounts.create_org(&org))?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?).parse()?;
        tokio::spawn(server.run(listener, CancellationToken::new()));
        Ok((Self { _folder: folder }, url, key.secret))
    }
}
