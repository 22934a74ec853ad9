use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::join_all;
use serde_json::json;

use super::report;
use crate::support::{App, MailServer, Program, Web, eventually};

async fn start() -> (App, Arc<MailServer>) {
    let mail = MailServer::start().await;
    let app =
        App::with(Web::start().await, &[&mail.flag, "--mail-from=alerts@example.com", "--webhook-delays=0s"])
            .await;
    app.project.set_plan(json!({"admin_emails": ["one@example.com", "two@example.com"]})).await;
    (app, mail)
}

/// Waits until nothing is unfinished.
async fn run_out(app: &App) {
    eventually(async || (app.service.ledger.resume().await.requeued == 0).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_failed_deliveries_make_one_mail_an_hour() {
    let (app, mail) = start().await;
    let (page, hook) = (app.web.page(), app.web.page().status(500));
    let endpoint = format!("{}?secret=hush", hook.url);
    for _ in 0..20 {
        join_all((0..50).map(|_| app.project.post(&page.url, json!({"report_to": endpoint})))).await;
    }
    hook.visit(2000).await;
    eventually(async || (app.project.list("/deliveries?status=failed").await.len() == 1000).then_some(()))
        .await;
    app.pass("59m").await;
    app.project.usage().await;

    let [first] = &mail.mails()[..] else { panic!("{} mails", mail.mails().len()) };
    for part in [
        "RCPT TO:<one@example.com>",
        "RCPT TO:<two@example.com>",
        "failing for Apples",
        "HTTP status 500",
        &app.project.id,
    ] {
        assert!(first.contains(part), "{part} is not in {first}");
    }
    assert!(!first.contains("hush"));

    // Those that failed after the first mail are told of in the next.
    app.pass("20m").await;
    run_out(&app).await;
    assert_eq!(mail.mails().len(), 2);
}

#[tokio::test]
async fn a_refused_mail_is_sent_again_and_a_dead_mailbox_stops_no_other() {
    let (app, mail) = start().await;
    app.project.set_plan(json!({"admin_emails": ["gone@example.com", "one@example.com"]})).await;
    mail.refusing.store(true, Ordering::SeqCst);
    report(&app, &app.web.page().status(500)).await;
    eventually(async || mail.mails().pop()).await;
    mail.refusing.store(false, Ordering::SeqCst);

    app.pass("6m").await;
    run_out(&app).await;
    assert_eq!(mail.mails().len(), 2);
}

#[tokio::test]
async fn without_mail_the_log_has_a_warning() {
    let (data, web) = (tempfile::tempdir().unwrap(), Web::start().await);
    let server =
        Program::start(Program::command(data.path(), &web).env("FETCHONCE_WEBHOOK_DELAYS", "0s")).await;
    let project = server.api.project(json!({})).await;
    let secret = project.set(json!({"signing": true})).await.field("signing_secret");
    let accepted = project.post(&web.page().url, json!({"report_to": web.page().status(500).url})).await;

    let warning =
        eventually(async || server.log().lines().find(|line| line.contains("WARN")).map(str::to_owned)).await;
    assert!(warning.contains("no mail is set up") && warning.contains(accepted.token()));
    assert!(!server.log().contains(&secret));
}
