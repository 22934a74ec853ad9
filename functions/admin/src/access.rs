//! Who may reach what.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use fetchonce_shared::accounts::{Grant, Org, Project};
use fetchonce_shared::http::{ApiError, Path, bearer};
use fetchonce_shared::ids::{OrgId, ProjectId, digest};
use fetchonce_shared::{Error, Service};

/// Where the operator's token is set.
#[async_trait]
pub trait Operator: Send + Sync {
    /// `None` leaves the operator to the token that the first start stored.
    async fn token(&self) -> Result<Option<String>, Error>;
}

#[async_trait]
impl Operator for Option<String> {
    async fn token(&self) -> Result<Option<String>, Error> {
        Ok(self.clone())
    }
}

/// The holder of an admin token.
pub enum Admin {
    Operator,
    Of(OrgId),
}

/// The organization in the path, which the caller may reach.
pub struct InOrg(pub Admin, pub Org);

/// The project in the path, which the caller may reach.
pub struct InProject(pub Project);

impl Admin {
    fn reaches(&self, org: &OrgId) -> bool {
        match self {
            Self::Operator => true,
            Self::Of(own) => own == org,
        }
    }

    pub fn must_be_operator(&self, to: &str) -> Result<(), ApiError> {
        match self {
            Self::Operator => Ok(()),
            Self::Of(_) => {
                let message = format!("Only the operator's token can {to}.");
                Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", message))
            }
        }
    }
}

impl FromRequestParts<Arc<Service>> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, ApiError> {
        let refused = || {
            let message = "The admin token is missing or unknown. It must be the operator's or an organization's, not an API key.";
            ApiError::new(StatusCode::UNAUTHORIZED, "invalid_admin_token", message)
        };
        let sent = bearer(&parts.headers).ok_or_else(refused)?;
        let operator: &Arc<dyn Operator> = parts.extensions.get().expect("`routes` adds it");
        let set = operator.token().await?;
        // Comparing hashes keeps the time taken from telling anything about the token.
        if set.as_ref().is_some_and(|token| digest(token.trim()) == digest(sent)) {
            return Ok(Self::Operator);
        }
        match service.accounts.grant(sent).await? {
            // A token that is set replaces the stored one.
            Some(Grant::Operator) if set.is_none() => Ok(Self::Operator),
            Some(Grant::Org(org)) => Ok(Self::Of(org)),
            _ => Err(refused()),
        }
    }
}

impl FromRequestParts<Arc<Service>> for InOrg {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, ApiError> {
        let admin = Admin::from_request_parts(parts, service).await?;
        let unknown = || ApiError::not_found("There is no such organization.");
        let id = OrgId::parse(&segment(parts, "org").await).filter(|id| admin.reaches(id));
        let org = service.accounts.org(&id.ok_or_else(unknown)?).await?;
        Ok(Self(admin, org.ok_or_else(unknown)?))
    }
}

impl FromRequestParts<Arc<Service>> for InProject {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, ApiError> {
        let admin = Admin::from_request_parts(parts, service).await?;
        let unknown = || ApiError::not_found("There is no such project.");
        let id = ProjectId::parse(&segment(parts, "project").await).ok_or_else(unknown)?;
        let project = service.accounts.project(&id).await?;
        project.filter(|project| admin.reaches(&project.org)).map(Self).ok_or_else(unknown)
    }
}

async fn segment(parts: &mut Parts, name: &str) -> String {
    let path = Path::<HashMap<String, String>>::from_request_parts(parts, &()).await;
    path.ok().and_then(|Path(mut segments)| segments.remove(name)).unwrap_or_default()
}
