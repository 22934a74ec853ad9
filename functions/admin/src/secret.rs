//! The operator's token, as Secrets Manager holds it.

use async_trait::async_trait;
use fetchonce_shared::Error;
use fetchonce_shared::backend::aws::Secret;

use crate::Operator;

#[async_trait]
impl Operator for Secret {
    async fn token(&self) -> Result<Option<String>, Error> {
        self.value().await.map(Some)
    }
}
