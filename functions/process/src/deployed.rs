//! The visitor on AWS. It reads a secret only for a run that needs it, so a bad one fails those runs by
//! name and stops no other.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fetchonce_shared::Error;
use fetchonce_shared::backend::aws::Secret;
use fetchonce_shared::lambda::{Function, if_set};
use fetchonce_shared::model::{Failure, Reason};
use fetchonce_shared::net::fetch::Fetcher;
use fetchonce_shared::net::rendering::Renderer;
use fetchonce_shared::service::Visited;
use fetchonce_shared::settings::Settings;

use crate::convert::own_program;
use crate::operations::handler;
use crate::remote::RenderFunction;
use crate::{Attempt, Visitor, WebVisitor};

const CACHE_LIFE: Duration = Duration::from_mins(1);

pub struct DeployedVisitor {
    plain: WebVisitor,
    settings: Settings,
    render: Option<RenderFunction>,
    model_key: Option<Secret>,
    proxy: Option<Secret>,
}

impl DeployedVisitor {
    pub fn new(function: &Function) -> anyhow::Result<Self> {
        let (settings, stack) = (function.service.settings.clone(), &function.stack);
        let render = if_set(&stack.render_function).map(|name| RenderFunction::new(function, name));
        let renderer = render.clone().map(|render| Arc::new(render) as Arc<dyn Renderer>);
        let secret = |id| if_set(id).map(|id| Secret::new(&function.sdk, id, CACHE_LIFE));
        Ok(Self {
            plain: WebVisitor::new(&settings, Arc::new(Fetcher::new(&settings)?), renderer, own_program()?)?,
            settings,
            render,
            model_key: secret(&stack.model_key_secret),
            proxy: secret(&stack.residential_proxy_secret),
        })
    }
}

#[async_trait]
impl Visitor for DeployedVisitor {
    async fn visit(&self, attempt: Attempt<'_>) -> Visited {
        let mut visitor = self.plain.clone();
        let uses_model = attempt.run.to_do().any(|take| handler(take).model_task().is_some());
        if let Some(secret) = self.model_key.as_ref().filter(|_| uses_model) {
            let key = read(secret, "ModelKeySecret", Reason::ModelError).await?;
            visitor.model = visitor.model.map(|model| model.with_key(&key));
        }
        if let Some(secret) = self.proxy.as_ref().filter(|_| attempt.run.work.visit.residential) {
            let proxy = read(secret, "ResidentialProxySecret", Reason::Internal).await?;
            let settings = self.settings.clone().with_residential_proxy(proxy.clone());
            if !matches!(settings.residential_proxy(), Ok(Some(_))) {
                let error = "The secret in ResidentialProxySecret must be a URL that starts with http:// or socks5://.";
                return Err(Failure::new(Reason::Internal, error));
            }
            visitor.fetcher = Arc::new(Fetcher::new(&settings).map_err(|_| Failure::shortage())?);
            visitor.renderer =
                self.render.clone().map(|render| Arc::new(render.through(proxy)) as Arc<dyn Renderer>);
        }
        visitor.visit(attempt).await
    }
}

/// `parameter` is the stack's name for it.
async fn read(secret: &Secret, parameter: &str, reason: Reason) -> Result<String, Failure> {
    secret.value().await.map_err(|error| {
        tracing::error!(parameter, %error, "a secret could not be read");
        match error {
            Error::Damaged(_) => {
                Failure::new(reason, format!("The secret in {parameter} does not exist, or may not be read."))
            }
            Error::Unavailable(_) | Error::Stopped(_) => Failure::shortage(),
        }
    })
}
