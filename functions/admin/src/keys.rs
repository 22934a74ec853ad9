use axum::body::Body;
use axum::extract::{RawQuery, State};
use fetchonce_shared::accounts::Grant;
use fetchonce_shared::http::{ApiError, Path, query_fields};

use crate::access::InProject;
use crate::views::Key;
use crate::wire::{self, Reply, WithService};

pub async fn create(InProject(project): InProject, State(service): WithService, body: Body) -> Reply {
    wire::fields(body).await?.finish("a key")?;
    let issued = service.accounts.issue(Grant::Project(project.org, project.id)).await?;
    let mut view = Key::from(issued.credential);
    view.api_key = issued.secret.into();
    wire::created(&view)
}

pub async fn list(
    InProject(project): InProject,
    State(service): WithService,
    RawQuery(query): RawQuery,
) -> Reply {
    let cursor = wire::cursor(query_fields(query.as_deref()))?;
    wire::listed(service.accounts.keys(&project.id, cursor).await?.map(Key::from))
}

pub async fn revoke(
    InProject(project): InProject,
    State(service): WithService,
    Path((_, id)): Path<(String, String)>,
) -> Reply {
    let own = Grant::Project(project.org, project.id);
    let key = service.accounts.credential(&id).await?.filter(|key| key.grant == own);
    let key = key.ok_or_else(|| ApiError::not_found("This project has no such key."))?;
    service.accounts.revoke(&key).await?;
    wire::ok(&Key::from(key))
}
