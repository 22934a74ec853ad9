//! A small web on loopback that serves pages and receives webhooks, for every host name.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use rustls::pki_types::PrivateKeyDer;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::{article, eventually};

type Routes = Arc<Mutex<HashMap<String, Route>>>;

pub struct Web {
    routes: Routes,
    sites: AtomicUsize,
    pub address: SocketAddr,
}

#[derive(Clone)]
pub struct Visit {
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Visit {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

#[derive(Clone, Default)]
struct CannedResponse {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
    held: bool,
    endless: bool,
}

#[derive(Clone)]
pub struct Route {
    pub url: String,
    answer: watch::Sender<CannedResponse>,
    visits: Arc<Mutex<Vec<Visit>>>,
}

impl Route {
    fn change(&self, change: impl FnOnce(&mut CannedResponse)) -> Self {
        self.answer.send_modify(change);
        self.clone()
    }

    pub fn status(&self, status: u16) -> Self {
        self.change(|answer| answer.status = StatusCode::from_u16(status).unwrap())
    }

    pub fn body(&self, body: impl Into<Bytes>) -> Self {
        self.change(|answer| answer.body = body.into())
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        self.change(|answer| drop(answer.headers.insert(name, HeaderValue::from_str(value).unwrap())))
    }

    pub fn redirect(&self, to: &str) -> Self {
        self.status(302).header("location", to)
    }

    /// Sends its body over and over.
    pub fn endless(&self) -> Self {
        self.change(|answer| answer.endless = true)
    }

    /// Keeps visitors waiting until it is released.
    pub fn held(&self) -> Self {
        self.change(|answer| answer.held = true)
    }

    pub fn release(&self) {
        self.change(|answer| answer.held = false);
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().unwrap().clone()
    }

    /// Waits for visit number `n`, counting from 1.
    pub async fn visit(&self, n: usize) -> Visit {
        eventually(async || self.visits().get(n - 1).cloned()).await
    }
}

impl Web {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let web = Self {
            routes: Routes::default(),
            sites: AtomicUsize::new(0),
            address: listener.local_addr().unwrap(),
        };
        tokio::spawn(axum::serve(listener, web.router()).into_future());
        web
    }

    /// Serves the same routes over TLS as `*.example.com`. Returns where, and the certificate.
    pub async fn start_tls(&self) -> (SocketAddr, String) {
        let made =
            rcgen::generate_simple_self_signed(["*.example.com", "example.com"].map(str::to_owned)).unwrap();
        let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let tls = tls.unwrap().with_no_client_auth();
        let tls = tls.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(TlsListener(listener, Arc::new(tls).into()), self.router()).into_future());
        (address, made.cert.pem())
    }

    fn router(&self) -> Router {
        Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(self.routes.clone())
    }

    pub fn site(&self) -> String {
        format!("http://s{}.example.com", self.sites.fetch_add(1, Ordering::Relaxed))
    }

    /// An article on a site of its own.
    pub fn page(&self) -> Route {
        self.at(&format!("{}/page", self.site()))
    }

    pub fn at(&self, url: &str) -> Route {
        let route = Route { url: url.to_owned(), answer: watch::Sender::default(), visits: Arc::default() };
        self.routes.lock().unwrap().insert(url.split_once("://").unwrap().1.to_owned(), route.clone());
        route.header("content-type", "text/html; charset=utf-8").body(article(""))
    }
}

async fn answer(State(routes): State<Routes>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let place = format!("{}{}", headers["host"].to_str().unwrap(), uri.path());
    let Some(route) = routes.lock().unwrap().get(&place).cloned() else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let mut answers = route.answer.subscribe();
    // Taken before the visit shows, so that a test's next change is for the next visit.
    let ready = Some(answers.borrow().clone()).filter(|answer| !answer.held);
    route.visits.lock().unwrap().push(Visit { headers, body });
    let CannedResponse { status, headers, body, endless, .. } = match ready {
        Some(answer) => answer,
        None => answers.wait_for(|answer| !answer.held).await.unwrap().clone(),
    };
    let body = match endless {
        true => Body::from_stream(futures::stream::repeat(body).map(Ok::<_, std::io::Error>)),
        false => body.into(),
    };
    (status, headers, body).into_response()
}

struct TlsListener(TcpListener, TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = tokio_rustls::server::TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
