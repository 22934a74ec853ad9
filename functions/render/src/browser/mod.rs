//! A Chromium process that can reach the network only through a SOCKS proxy of the egress guard.

mod devtools;
mod memory;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

pub use devtools::{DevTools, Event, Fault, Session, call_of};
use fetchonce_shared::model::{Failure, Reason};
use fetchonce_shared::net::egress::{SocksProxy, USER_AGENT};
use fetchonce_shared::system::is_shortage;
use memory::LastKill;
pub use memory::{Kill, MemoryGuard};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

const TO_START: Duration = Duration::from_secs(30);
const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-startup-window",
    "--mute-audio",
    "--hide-scrollbars",
    "--force-color-profile=srgb",
    "--password-store=basic",
    "--use-mock-keychain",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-breakpad",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    // Some components are asked for all the same.
    "--component-updater=url-source=about:blank",
    "--disable-field-trial-config",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--block-new-web-contents",
    // No way round the proxy: not for loopback, not by UDP, and no look-ups of its own.
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // A context holds one caller's visit and no secret, so its frames may share a process. The
    // same-origin policy and the sandbox stay on.
    "--disable-site-isolation-trials",
    "--disable-features=site-per-process,IsolateSandboxedIframes,SpareRendererForSitePerProcess,RenderDocument,\
     BackForwardCache,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,DialMediaRouteProvider,Translate,\
     NetworkTimeServiceQuerying,AutofillServerCommunication,OptimizationHints,PaintHolding,Prerender2",
    "--blink-settings=defaultTextEncodingName=utf-8",
    "--js-flags=--max-old-space-size=1024",
];

pub struct Launcher {
    pub program: PathBuf,
    pub single_process: bool,
    pub memory: Arc<MemoryGuard>,
}

/// Dropping it ends the process, and its keeper then deletes `home`.
pub struct Browser {
    pub devtools: DevTools,
    pub home: PathBuf,
    /// The process group of all its processes, which is also its keeper's id.
    pub group: u32,
    pub has_one_visit: bool,
    pub last_kill: LastKill,
    keeper: Child,
    /// Chromium makes a few requests of its own, outside any visit's context. They end here.
    _refusing: SocksProxy,
}

impl Launcher {
    pub async fn launch(
        &self,
        has_one_visit: bool,
        further_flags: &[String],
    ) -> Result<Arc<Browser>, Failure> {
        let browser = self.start(has_one_visit, further_flags).await.map(Arc::new).map_err(|error| {
            tracing::error!(program = %self.program.display(), cause = format!("{error:#}"), "the browser did not start");
            let said = "The browser did not start. The server's log says why; FETCHONCE_BROWSER names the program.";
            if is_shortage(&*error) { Failure::shortage() } else { Failure::new(Reason::BrowserUnavailable, said) }
        })?;
        self.memory.add(&browser);
        Ok(browser)
    }

    async fn start(&self, has_one_visit: bool, further_flags: &[String]) -> anyhow::Result<Browser> {
        let (refusing, home) =
            (SocksProxy::refusing()?, tempfile::Builder::new().prefix("fetchonce-").tempdir()?);
        let mut command = isolated("/bin/sh", home.path());
        command.args(["-c", include_str!("keeper.sh"), "fetchonce-browser"]).arg(&self.program).args(FLAGS);
        command.arg(format!("--user-data-dir={}/profile", home.path().display()));
        command.args([
            format!("--proxy-server=socks5://127.0.0.1:{}", refusing.port),
            format!("--user-agent={}", user_agent()),
        ]);
        let on_lambda = std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_some();
        command
            .args((on_lambda || is_root()).then_some("--no-sandbox"))
            .args(on_lambda.then_some("--no-zygote"));
        command.args(self.single_process.then_some("--single-process")).args(further_flags);
        #[cfg(unix)]
        command.process_group(0);
        let mut keeper =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = keeper.stdin.take().zip(keeper.stdout.take()).zip(keeper.stderr.take());
        let ((to_browser, from_browser), complaints) = pipes.expect("they were piped just now");
        let first_words = tokio::spawn(first_words(complaints));
        let browser = Browser {
            devtools: DevTools::new(to_browser, from_browser),
            home: home.keep(),
            group: keeper.id().expect("nobody has waited for it"),
            has_one_visit,
            last_kill: LastKill::default(),
            keeper,
            _refusing: refusing,
        };
        if timeout(TO_START, browser.answers()).await.unwrap_or(false) {
            return Ok(browser);
        }
        drop(browser);
        anyhow::bail!("it said: {}", timeout(Duration::from_secs(2), first_words).await??)
    }
}

/// A command that sees none of our environment, which holds keys, and writes only under `home`.
pub fn isolated(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    let passed = std::env::vars_os()
        .filter(|(name, _)| ["PATH", "FONTCONFIG_PATH", "FONTCONFIG_FILE"].iter().any(|kept| name == kept));
    command
        .env_clear()
        .envs(passed)
        .env("HOME", home)
        .env("TMPDIR", home)
        .env("LANG", "C.UTF-8")
        .current_dir(home);
    command
}

/// As search engines' renderers put it: who we are, and what scripts can count on.
fn user_agent() -> String {
    format!("{USER_AGENT} AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36")
}

fn is_root() -> bool {
    #[cfg(unix)]
    return nix::unistd::geteuid().is_root();
    #[cfg(not(unix))]
    false
}

/// Reads to the end, so that the browser never blocks on writing, and keeps the first lines.
async fn first_words(complaints: ChildStderr) -> String {
    let (mut lines, mut kept) = (BufReader::new(complaints).split(b'\n'), String::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        if kept.len() < 2000 {
            kept += &format!("{} ", String::from_utf8_lossy(&line));
        }
    }
    kept
}

impl Browser {
    pub fn is_alive(&self) -> bool {
        self.devtools.is_open()
    }

    pub async fn answers(&self) -> bool {
        self.devtools.root().call("Browser.getVersion", json!({})).await.is_ok()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(keeper) = self.keeper.id() {
            signal(keeper, nix::sys::signal::SIGTERM);
        }
    }
}

#[cfg(unix)]
fn signal(pid: u32, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal).ok();
}
