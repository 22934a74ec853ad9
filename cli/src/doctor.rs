//! `fetchonce doctor`: the checks that only a live deployment can answer.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use reqwest::{Method, Url};
use serde_json::{Value, json};

use tokio::time::timeout;

use crate::client::{Client, json};
use crate::remote::{Key, Remote, Target, text};

const NAME: &str = "fetchonce doctor";
const BUFFERED_LIMIT: usize = 6 * 1024 * 1024;
const STREAMING_HINT: &str =
    "This needs ResponseMode=streaming, and no proxy that buffers or times out sooner.";
/// A browser that has long been idle can take two minutes to wake.
const PATIENCE: Duration = Duration::from_mins(6);
const WORKER_HINT: &str = "No worker took it up. Read the log of the process function.";
const BROWSER_HINT: &str = "On AWS, read the log of the render function, and try BrowserSingleProcess=true.";
const MODEL_HINT: &str =
    "Check Model, ModelUrl and ModelKeySecret on AWS, or else FETCHONCE_MODEL and its URL and key.";
const PROXY_HINT: &str = "Check ResidentialProxySecret on AWS, or else FETCHONCE_RESIDENTIAL_PROXY.";
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// An endpoint to send a signed webhook to. It must answer 2xx
    #[arg(long, value_name = "URL")]
    webhook: Option<Url>,

    /// Where the deployment can fetch its own test pages, if URL breaks the address rules
    #[arg(long, value_name = "URL")]
    public_url: Option<Url>,

    /// How many seconds the slow page takes
    #[arg(long, value_name = "SECONDS", default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=55))]
    wait: u64,
}

struct Doctor {
    remote: Remote,
    key: Key,
    caller: Client,
    probes: String,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let remote = args.target.remote()?;
    let key = remote.key_in(NAME).await?;
    let public = args.public_url.map_or_else(|| remote.client.base.clone(), String::from);
    let probes = format!("{}/admin/probes/{}", public.trim_end_matches('/'), key.id);
    let doctor = Doctor { caller: Client::new(&remote.url, &key.secret)?, remote, key, probes };

    let mut healthy = report("a sync request", doctor.quick().await);
    // The others would only fail for the same reason.
    if healthy {
        healthy &= report("a result over 6 MB", doctor.large().await);
        healthy &= report("an empty answer", doctor.empty().await);
        // `iVBORw` is how a PNG starts in Base64.
        for (check, operation, options, sign, hint) in [
            (
                "a rendered page",
                "markdown",
                json!({"page_options": {"delay": 1}}),
                "by a script",
                BROWSER_HINT,
            ),
            ("a screenshot", "screenshot", json!({}), "iVBORw", BROWSER_HINT),
            ("an audit", "lighthouse", json!({}), "performance", BROWSER_HINT),
            ("the model", "summarize", json!({"render": "never"}), "", MODEL_HINT),
            (
                "the residential proxy",
                "markdown",
                json!({"render": "never", "residential": true}),
                "test page",
                PROXY_HINT,
            ),
        ] {
            match doctor.optional(operation, options, sign, hint).await.transpose() {
                Some(outcome) => healthy &= report(check, outcome),
                None => println!("skipped  {check}: it is not set up"),
            }
        }
        match &args.webhook {
            Some(endpoint) => healthy &= report("a signed webhook", doctor.webhook(endpoint).await),
            None => println!("skipped  a signed webhook: give --webhook URL to check it"),
        }
        healthy &= report(&format!("a sync wait of {} s", args.wait), doctor.slow(args.wait).await);
    }
    let revoke = format!("/projects/{}/keys/{}", doctor.key.project, doctor.key.id);
    doctor.remote.admin(Method::DELETE, &revoke, Value::Null).await?;
    ensure!(healthy, "a check failed");
    Ok(())
}

fn report(check: &str, outcome: anyhow::Result<String>) -> bool {
    match &outcome {
        Ok(detail) => println!("ok       {check}: {detail}"),
        Err(error) => println!("FAILED   {check}: {error:#}"),
    }
    outcome.is_ok()
}

impl Doctor {
    async fn markdown(&self, probe: &str, mut options: Value, hint: &str) -> anyhow::Result<String> {
        options["url"] = format!("{}/{probe}", self.probes).into();
        let answer = self.caller.send(Method::POST, "/markdown", None, &options).await?;
        let (status, body) = (answer.status(), String::from_utf8_lossy(answer.body()).into_owned());
        let never_began = probe == "slow/0" && body.contains("processing_timeout");
        ensure!(
            status.is_success(),
            "{status}, {body:.300} {}",
            if never_began { WORKER_HINT } else { hint }
        );
        Ok(body)
    }

    /// Checks that the result has `sign`. `None` if the deployment says that it cannot do this.
    async fn optional(
        &self,
        operation: &str,
        mut options: Value,
        sign: &str,
        hint: &str,
    ) -> anyhow::Result<Option<String>> {
        let started = Instant::now();
        options["url"] = format!("{}/scripted", self.probes).into();
        let accepted = json(&self.caller.call(Method::POST, &format!("/{operation}"), options).await?);
        if accepted["error"] == "invalid_options" {
            return Ok(None);
        }
        let token = accepted["token"].as_str().with_context(|| format!("it was refused: {accepted}"))?;
        let answer = timeout(PATIENCE, self.caller.outcome(token))
            .await
            .with_context(|| format!("no result came. {hint}"))??;
        let (status, body) = (answer.status(), String::from_utf8_lossy(answer.body()));
        ensure!(status.is_success() && body.contains(sign), "{status}, {body:.300} {hint}");
        Ok(Some(format!("done in {} ms", started.elapsed().as_millis())))
    }

    /// MCP's notifications have one, and a streamed answer with no body is said to hang in some runtimes.
    async fn empty(&self) -> anyhow::Result<String> {
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let answer =
            timeout(Duration::from_secs(20), self.caller.send(Method::POST, "/mcp", None, &notification));
        let answer = answer
            .await
            .context("none came within 20 s; MCP over HTTP needs ResponseMode=buffered here")??;
        ensure!(
            answer.status() == 202 && answer.body().is_empty(),
            "{} with {} bytes",
            answer.status(),
            answer.body().len()
        );
        Ok("202, with no body".into())
    }

    async fn quick(&self) -> anyhow::Result<String> {
        let started = Instant::now();
        let hint = "The deployment must be able to fetch its own URL; see --public-url.";
        let body = self.markdown("slow/0", json!({"sync": true}), hint).await?;
        ensure!(!body.is_empty(), "the answer has no body, so the function streams and the gateway does not");
        Ok(format!("answered in {} ms", started.elapsed().as_millis()))
    }

    async fn slow(&self, seconds: u64) -> anyhow::Result<String> {
        let started = Instant::now();
        self.markdown(&format!("slow/{seconds}"), json!({"sync": true}), STREAMING_HINT).await?;
        let waited = started.elapsed().as_secs();
        ensure!(waited >= seconds, "it was cut to {waited} s. {STREAMING_HINT}");
        Ok(format!("answered after {waited} s"))
    }

    async fn large(&self) -> anyhow::Result<String> {
        let size = self.markdown("large", json!({"sync": true}), STREAMING_HINT).await?.len();
        ensure!(size > BUFFERED_LIMIT, "only {size} bytes came. {STREAMING_HINT}");
        Ok(format!("{size} bytes came"))
    }

    async fn webhook(&self, endpoint: &Url) -> anyhow::Result<String> {
        let project = format!("/projects/{}", self.key.project);
        self.remote.admin(Method::PATCH, &project, json!({"signing": true})).await?;
        let accepted = self.markdown("slow/0", json!({"report_to": endpoint}), "").await?;
        let token = text(&serde_json::from_str(&accepted)?, "token")?;
        let secret = format!("The signing_secret is at GET /admin{project}.");

        let started = Instant::now();
        while started.elapsed() < WEBHOOK_PATIENCE {
            let listed =
                self.remote.admin(Method::GET, &format!("{project}/deliveries"), Value::Null).await?;
            let ours = listed["items"].as_array().into_iter().flatten().find(|item| item["token"] == *token);
            if let Some(attempt) = ours.and_then(|delivery| delivery["attempts"].get(0)) {
                match attempt["error"].as_str() {
                    Some(error) => bail!("{error} {secret}"),
                    None => return Ok(format!("the endpoint answered {}. {secret}", attempt["status"])),
                }
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        bail!("no attempt was made within {} s", WEBHOOK_PATIENCE.as_secs())
    }
}
