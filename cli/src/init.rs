//! `fetchonce init`.

use crate::example::curl_line;
use crate::remote::Target;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// The name of the organization and of its project. If they exist, only the key is new
    #[arg(long, default_value = "Default")]
    name: String,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let remote = args.target.remote()?;
    let key = remote.key_in(args.name.trim()).await?;
    println!("  Organization  {}\n  Project       {}\n  API key       {}", key.org, key.project, key.secret);
    println!("\nThe key is shown only once. Try it:\n\n  {}", curl_line(&remote.client.base, &key.secret));
    Ok(())
}
