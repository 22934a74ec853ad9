//! The first start: an organization, a project and a key, and how to use them.

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;

use fetchonce_shared::Service;
use fetchonce_shared::accounts::Grant;

use super::server::base_url;
use crate::example::curl_line;

/// Secrets go to standard output, once, and never to the log.
pub async fn greet(service: &Service, folder: &Path, address: SocketAddr) -> anyhow::Result<()> {
    let accounts = &service.accounts;
    let first_start = accounts.orgs(None).await?.items.is_empty();
    if !first_start {
        return Ok(());
    }
    let mut out = std::io::stdout();
    writeln!(
        out,
        "\nWelcome to fetchonce. Its data is in {}. These are shown only once:\n",
        folder.display()
    )?;
    if service.settings.admin_token.is_none() {
        writeln!(out, "  Admin token  {}", accounts.issue(Grant::Operator).await?.secret)?;
    }
    let org = accounts.draft_org("Default".into());
    let project = accounts.draft_project(&org.id, "Default".into());
    let api_key = accounts.create_project(&project).await?.secret;
    writeln!(out, "  Project      {}\n  API key      {api_key}", project.id)?;
    // This comes last, so that a start that dies before showing the secrets is a first start again.
    accounts.create_org(&org).await?;

    let base = base_url(address);
    writeln!(out, "  Dashboard    {base}/dashboard\n\nTry it:\n\n  {}\n", curl_line(&base, &api_key))?;
    Ok(())
}
