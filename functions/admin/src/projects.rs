use axum::body::Body;
use axum::extract::{RawQuery, State};
use fetchonce_shared::Service;
use fetchonce_shared::accounts::Project;
use fetchonce_shared::http::{ApiError, query_fields};
use fetchonce_shared::model::Field;
use serde_json::{Value, json};
use url::Url;

use crate::access::{InOrg, InProject};
use crate::views;
use crate::wire::{self, Reply, WithService, clearable, set};

struct Changes {
    name: Option<String>,
    default_webhook_url: Option<Option<Url>>,
    signing: Option<bool>,
    requests_per_minute: Option<Option<i64>>,
    obey_robots: Option<bool>,
}

/// The keys that [`Changes::read`] takes.
pub fn schema() -> Value {
    json!({
        "name": wire::name_schema(),
        "default_webhook_url": {"type": ["string", "null"], "format": "uri"},
        "signing": {"type": "boolean"},
        "requests_per_minute": wire::limit_schema(),
        "obey_robots": {"type": "boolean"},
    })
}

impl Changes {
    async fn read(body: Body) -> Result<Self, ApiError> {
        let mut fields = wire::fields(body).await?;
        let changes = Self {
            name: fields.read("name", wire::name)?,
            default_webhook_url: clearable(&mut fields, "default_webhook_url", |field| field.address())?,
            signing: fields.read("signing", Field::boolean)?,
            requests_per_minute: clearable(&mut fields, "requests_per_minute", wire::limit)?,
            obey_robots: fields.read("obey_robots", Field::boolean)?,
        };
        fields.finish("a project")?;
        Ok(changes)
    }

    fn apply(&self, project: &mut Project) {
        set(&mut project.name, &self.name);
        set(&mut project.default_webhook_url, &self.default_webhook_url);
        set(&mut project.signing.enabled, &self.signing);
        set(&mut project.requests_per_minute, &self.requests_per_minute);
        set(&mut project.obey_robots, &self.obey_robots);
    }
}

pub async fn create(InOrg(_, org): InOrg, State(service): WithService, body: Body) -> Reply {
    let changes = Changes::read(body).await?;
    let mut project = service.accounts.draft_project(&org.id, wire::required(changes.name.as_ref())?);
    changes.apply(&mut project);
    let issued = service.accounts.create_project(&project).await?;
    let mut view = view(&service, &project);
    view.api_key = issued.secret.into();
    view.key_id = issued.credential.id.into();
    wire::created(&view)
}

pub async fn list(InOrg(_, org): InOrg, State(service): WithService, RawQuery(query): RawQuery) -> Reply {
    let cursor = wire::cursor(query_fields(query.as_deref()))?;
    wire::listed(service.accounts.projects(&org.id, cursor).await?.map(|project| view(&service, &project)))
}

pub async fn show(InProject(project): InProject, State(service): WithService) -> Reply {
    wire::ok(&view(&service, &project))
}

pub async fn change(InProject(project): InProject, State(service): WithService, body: Body) -> Reply {
    let changes = Changes::read(body).await?;
    edit(&service, &project, |project| changes.apply(project)).await
}

pub async fn rotate(InProject(project): InProject, State(service): WithService) -> Reply {
    let (secret, now) = (service.accounts.new_signing_secret(), service.accounts.now());
    edit(&service, &project, |project| project.signing.rotate(&secret, now)).await
}

pub async fn revoke_previous(InProject(project): InProject, State(service): WithService) -> Reply {
    edit(&service, &project, |project| project.signing.previous = None).await
}

async fn edit(service: &Service, project: &Project, change: impl Fn(&mut Project)) -> Reply {
    wire::ok(&view(service, &service.accounts.edit(project, change).await?))
}

fn view(service: &Service, project: &Project) -> views::Project {
    views::Project::new(project.clone(), service.accounts.now())
}
