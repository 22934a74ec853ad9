use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::operation::get_object::GetObjectError;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::{Client, config};
use bytes::Bytes;

use super::{timeouts, unavailable};
use crate::Error;
use crate::backend::Blobs;
use crate::clock::Timestamp;

const ATTEMPT: Duration = Duration::from_secs(6);
const IN_ALL: Duration = Duration::from_secs(14);

pub struct S3Blobs {
    client: Client,
    bucket: String,
}

impl S3Blobs {
    pub fn new(sdk: &SdkConfig, bucket: String) -> Self {
        let config = config::Builder::from(sdk)
            .timeout_config(timeouts(ATTEMPT, IN_ALL))
            // A stand-in for S3 has no host name for each bucket.
            .force_path_style(sdk.endpoint_url().is_some());
        Self { client: Client::from_conf(config.build()), bucket }
    }

    /// A link that lets its holder write this one object, for a while.
    pub async fn upload_url(&self, key: &str, life: Duration) -> Result<String, Error> {
        let signing = PresigningConfig::expires_in(life).map_err(unavailable)?;
        let signed = self.client.put_object().bucket(&self.bucket).key(key).presigned(signing).await;
        Ok(signed.map_err(unavailable)?.uri().to_owned())
    }
}

#[async_trait]
impl Blobs for S3Blobs {
    /// The bucket's lifecycle rule does the expiring.
    async fn put(&self, key: &str, bytes: Bytes, _expires: Timestamp) -> Result<(), Error> {
        let call = self.client.put_object().bucket(&self.bucket).key(key).body(bytes.into());
        call.send().await.map(drop).map_err(unavailable)
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>, Error> {
        let object = match self.client.get_object().bucket(&self.bucket).key(key).send().await {
            Ok(object) => object,
            Err(error) if error.as_service_error().is_some_and(GetObjectError::is_no_such_key) => {
                return Ok(None);
            }
            Err(error) => return Err(unavailable(error)),
        };
        // The SDK's timeouts end with the headers.
        let body = tokio::time::timeout(IN_ALL, object.body.collect()).await.map_err(unavailable)?;
        Ok(Some(body.map_err(unavailable)?.into_bytes()))
    }
}
