//! `/admin` (organizations, projects, keys, history and deliveries), the dashboard and OpenAPI.

mod access;
mod activity;
mod dashboard;
mod keys;
mod openapi;
mod orgs;
mod preview;
mod probes;
mod projects;
#[cfg(feature = "lambda")]
mod secret;
mod views;
mod wire;

use std::sync::Arc;

pub use access::Operator;
use axum::Extension;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::routing::{delete, get, post};
use fetchonce_shared::http::Routes;

/// Each handler's first argument says who may call it, and is the only way to its subject.
pub fn routes(operator: Arc<dyn Operator>) -> Routes {
    Routes::new()
        .route("/admin/orgs", post(orgs::create).get(orgs::list))
        .route("/admin/orgs/{org}", get(orgs::show).patch(orgs::change))
        .route("/admin/orgs/{org}/projects", post(projects::create).get(projects::list))
        .route("/admin/projects/{project}", get(projects::show).patch(projects::change))
        .route("/admin/projects/{project}/signing/rotate", post(projects::rotate))
        .route("/admin/projects/{project}/signing/revoke-previous", post(projects::revoke_previous))
        .route("/admin/projects/{project}/keys", post(keys::create).get(keys::list))
        .route("/admin/projects/{project}/keys/{key}", delete(keys::revoke))
        .route("/admin/projects/{project}/requests", get(activity::requests))
        .route("/admin/projects/{project}/requests/{token}", get(activity::request))
        .route("/admin/projects/{project}/requests/{token}/summary", get(activity::summary))
        .route("/admin/projects/{project}/requests/{token}/preview", get(activity::preview))
        .route("/admin/projects/{project}/days", get(activity::days))
        .route("/admin/projects/{project}/deliveries", get(activity::deliveries))
        .route("/admin/projects/{project}/deliveries/{token}", get(activity::delivery))
        .route("/admin/projects/{project}/deliveries/{token}/resend", post(activity::resend))
        .route("/admin/probes/{key}/slow/{seconds}", get(probes::slow))
        .route("/admin/probes/{key}/large", get(probes::large))
        .route("/admin/probes/{key}/scripted", get(probes::scripted))
        .route("/dashboard", get(dashboard::page))
        .route(
            "/dashboard/",
            get(async || {
                (StatusCode::FOUND, [(LOCATION, "../dashboard")], "The dashboard is at /dashboard.")
            }),
        )
        .route("/dashboard/{file}", get(dashboard::file))
        .route("/openapi.json", get(openapi::serve))
        .layer(Extension(operator))
}
