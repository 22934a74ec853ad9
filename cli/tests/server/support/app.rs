//! A server in the test's own process, on a clock that the test can move.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Parser;
use fetchonce::serve::Server;
use fetchonce_shared::Service;
use fetchonce_shared::backend::embedded::Database;
use fetchonce_shared::clock::{Clock, Timestamp};
use fetchonce_shared::settings::Settings;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{ADMIN_TOKEN, Api, Project, Web};

/// Stands still, but for a microsecond at each reading, so that ids keep their order.
struct TestClock(Mutex<Timestamp>);

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        let mut now = self.0.lock().unwrap();
        *now += Duration::from_micros(1);
        *now
    }
}

pub struct App {
    pub api: Api,
    pub web: Web,
    /// In an organization with 50 credits.
    pub project: Project,
    pub service: Arc<Service>,
    pub folder: TempDir,
    database: Arc<Database>,
    clock: Arc<TestClock>,
}

impl App {
    pub async fn start() -> Self {
        Self::with(Web::start().await, &[]).await
    }

    pub async fn with(web: Web, flags: &[&str]) -> Self {
        Self::in_folder(web, flags, TempDir::new().unwrap()).await
    }

    pub async fn in_folder(web: Web, flags: &[&str], folder: TempDir) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let everything =
            format!("--connect-to=self.example.com={},*={}", listener.local_addr().unwrap(), web.address);
        let own_routes = flags.iter().any(|flag| flag.starts_with("--connect-to"));
        let defaults =
            ["test", "--admin-token", ADMIN_TOKEN].into_iter().chain((!own_routes).then_some(&*everything));
        let settings = Settings::parse_from(defaults.chain(flags.iter().copied()));
        let clock = Arc::new(TestClock(Mutex::new("2031-01-20T12:00:10Z".parse().unwrap())));
        let server =
            Server::open(folder.path(), settings, clock.clone(), env!("CARGO_BIN_EXE_fetchonce").into())
                .unwrap();
        let api = Api::new(format!("http://{}", listener.local_addr().unwrap()));
        let (service, database) = (server.service.clone(), server.database.clone());
        tokio::spawn(server.run(listener, CancellationToken::new()));
        let project = api.project(json!({"monthly_credits": 50})).await;
        Self { api, web, project, service, folder, database, clock }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Moves the clock on by `time`, written like `23h 59m`, and sweeps as the server would have.
    pub async fn pass(&self, time: &str) {
        *self.clock.0.lock().unwrap() += humantime::parse_duration(time).unwrap();
        fetchonce_sweep::sweep(&self.service).await.unwrap();
    }

    pub async fn purge(&self) {
        self.database.purge(self.now()).await.unwrap();
    }
}
