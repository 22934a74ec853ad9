//! Calling a server over HTTP.

use fetchonce_shared::net::egress::tls_config;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{Route, eventually};

pub const ADMIN_TOKEN: &str = "the-operator-of-these-tests";

#[derive(Clone)]
pub struct Api {
    pub url: String,
    client: Client,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn field(&self, key: &str) -> String {
        self.json()[key].as_str().unwrap_or_else(|| panic!("no {key} in {self:?}")).to_owned()
    }

    /// A header's value, or `-` if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("-", |value| value.to_str().unwrap())
    }

    /// Several headers' values, joined by spaces.
    pub fn headers(&self, names: &str) -> String {
        names.split(' ').map(|name| self.header(name)).collect::<Vec<_>>().join(" ")
    }

    pub fn token(&self) -> &str {
        self.header("x-result-token")
    }

    /// The status and the error code, as `429 rate_limited`.
    #[track_caller]
    pub fn refusal(&self) -> String {
        format!("{} {}", self.status, self.field("error"))
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }
}

impl Api {
    pub fn new(url: String) -> Self {
        let client = Client::builder().no_proxy().tls_backend_preconfigured(tls_config(None).unwrap());
        Self { url, client: client.build().unwrap() }
    }

    /// `call` is like `GET /health`.
    pub fn request(&self, call: &str, bearer: &str) -> RequestBuilder {
        let (method, path) = call.split_once(' ').unwrap();
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(bearer)
    }

    pub async fn call(&self, call: &str, bearer: &str, body: Value) -> Reply {
        let request = self.request(call, bearer);
        Reply::of(if body.is_null() { request } else { request.body(body.to_string()) }).await
    }

    pub async fn admin(&self, call: &str, body: Value) -> Reply {
        self.call(call, ADMIN_TOKEN, body).await
    }

    /// A project in a new organization with this plan.
    pub async fn project(&self, mut plan: Value) -> Project {
        plan["name"] = "Growers".into();
        let org = self.admin("POST /admin/orgs", plan).await.expect(201);
        self.project_in(&org.field("id"), &org.field("admin_token")).await
    }

    async fn project_in(&self, org: &str, org_token: &str) -> Project {
        let made = self
            .admin(&format!("POST /admin/orgs/{org}/projects"), json!({"name": "Apples"}))
            .await
            .expect(201);
        let (org, org_token) = (org.to_owned(), org_token.to_owned());
        Project { api: self.clone(), org, org_token, id: made.field("id"), key: made.field("api_key") }
    }
}

#[derive(Clone)]
pub struct Project {
    pub api: Api,
    pub org: String,
    pub org_token: String,
    pub id: String,
    pub key: String,
}

impl Project {
    pub async fn sibling(&self) -> Self {
        self.api.project_in(&self.org, &self.org_token).await
    }

    /// Asks for Markdown. The options `operation` and `key` go into the path and the header.
    pub async fn post(&self, url: &str, mut options: Value) -> Reply {
        options["url"] = url.into();
        let mut take = |name| options.as_object_mut().unwrap().shift_remove(name);
        let (operation, key) = (take("operation").unwrap_or("markdown".into()), take("key"));
        let mut request = self.api.request(&format!("POST /{}", operation.as_str().unwrap()), &self.key);
        if let Some(key) = key {
            request = request.header(
                "Idempotency-Key",
                HeaderValue::from_bytes(key.as_str().unwrap().as_bytes()).unwrap(),
            );
        }
        Reply::of(request.body(options.to_string())).await
    }

    pub async fn sync(&self, page: &Route) -> Reply {
        self.post(&page.url, json!({"sync": true})).await
    }

    pub async fn accept(&self, page: &Route) -> Reply {
        self.post(&page.url, json!({})).await
    }

    pub async fn result(&self, accepted: &Reply, query: &str) -> Reply {
        self.api.call(&format!("GET /result/{}?{query}", accepted.token()), &self.key, Value::Null).await
    }

    pub async fn outcome(&self, accepted: &Reply) -> Reply {
        self.result(accepted, "wait=60").await
    }

    /// `call` is like `GET /keys`, under this project.
    pub async fn admin(&self, call: &str, body: Value) -> Reply {
        let (method, path) = call.split_once(' ').unwrap();
        self.api.admin(&format!("{method} /admin/projects/{}{path}", self.id), body).await
    }

    pub async fn set(&self, settings: Value) -> Reply {
        self.admin("PATCH ", settings).await.expect(200)
    }

    pub async fn set_plan(&self, plan: Value) {
        self.api.admin(&format!("PATCH /admin/orgs/{}", self.org), plan).await.expect(200);
    }

    /// Credits used, and runs open.
    pub async fn usage(&self) -> (i64, i64) {
        let org = self.api.admin(&format!("GET /admin/orgs/{}", self.org), Value::Null).await.json();
        (org["usage"]["used"].as_i64().unwrap(), org["usage"]["running"].as_i64().unwrap())
    }

    /// Every item of a list under this project, page after page.
    pub async fn list(&self, path_and_query: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = self
                .admin(&format!("GET {path_and_query}&cursor={from}"), Value::Null)
                .await
                .expect(200)
                .json();
            items.extend(page["items"].as_array().unwrap().clone());
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        items
    }

    /// Waits until the request's delivery has this many attempts on record.
    pub async fn delivery(&self, accepted: &Reply, attempts: usize) -> Value {
        let reached = |found: &Value| {
            found["token"] == accepted.token() && found["attempts"].as_array().unwrap().len() >= attempts
        };
        eventually(async || self.list("/deliveries?").await.into_iter().find(reached)).await
    }
}
