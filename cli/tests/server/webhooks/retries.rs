use fetchonce_shared::clock::Timestamp;
use serde_json::{Value, json};

use super::report;
use crate::support::{App, Program, Reply, Web};

async fn resend(app: &App, accepted: &Reply) -> Reply {
    app.project.admin(&format!("POST /deliveries/{}/resend", accepted.token()), Value::Null).await
}

fn column(delivery: &Value, key: &str) -> Value {
    delivery["attempts"].as_array().unwrap().iter().map(|attempt| attempt[key].clone()).collect()
}

#[tokio::test]
async fn six_attempts_over_twenty_minutes_and_none_early() {
    let app = App::start().await;
    let hook = app.web.page().status(500);
    let accepted = report(&app, &hook).await;
    for (made, seconds) in (1..).zip([15, 45, 120, 300, 720]) {
        assert_eq!(app.project.delivery(&accepted, made).await["status"], "pending");
        // A restart's message stands in for the queue's timer, which does not follow the moved clock.
        for wait in [seconds - 3, 3] {
            assert_eq!(hook.visits().len(), made);
            app.pass(&format!("{wait}s")).await;
            app.service.ledger.resume().await;
            app.project.usage().await;
        }
    }

    let delivery = app.project.delivery(&accepted, 6).await;
    let second = |at: &Value| at.as_str().unwrap().parse::<Timestamp>().unwrap().as_second();
    let times: Vec<i64> = column(&delivery, "at").as_array().unwrap().iter().map(second).collect();
    assert_eq!(times.iter().map(|time| time - times[0]).collect::<Vec<_>>(), [0, 15, 60, 180, 480, 1200]);
    assert_eq!((&delivery["status"], column(&delivery, "status")), (&json!("failed"), json!(vec![500; 6])));
    app.pass("1d").await;
    assert_eq!(app.project.list("/deliveries?status=failed").await, [delivery]);
    assert!(app.project.list("/deliveries?status=pending").await.is_empty());
    app.project.result(&accepted, "").await.expect(200);
    assert_eq!(app.project.list("/requests?").await[0]["status"], "completed");
}

#[tokio::test]
async fn any_2xx_delivers_and_a_redirect_is_not_followed() {
    let app = App::with(Web::start().await, &["--webhook-delays=10ms"]).await;
    let elsewhere = app.web.page();
    let redirected = report(&app, &app.web.page().redirect(&elsewhere.url).status(307)).await;
    assert_eq!(column(&app.project.delivery(&redirected, 2).await, "status"), json!([307, 307]));
    assert!(elsewhere.visits().is_empty());

    let accepted = report(&app, &app.web.page().status(204)).await;
    let delivery = app.project.delivery(&accepted, 1).await;
    assert_eq!((&delivery["status"], column(&delivery, "error")), (&json!("delivered"), json!([null])));
}

#[tokio::test]
async fn an_endpoint_has_30_seconds() {
    let app = App::start().await;
    let hook = app.web.page().held();
    let accepted = report(&app, &hook).await;
    hook.visit(1).await;
    for (seconds, attempts) in [(25, 0), (5, 1)] {
        tokio::time::pause();
        tokio::time::advance(std::time::Duration::from_secs(seconds)).await;
        tokio::time::resume();
        assert_eq!(
            column(&app.project.delivery(&accepted, attempts).await, "status"),
            json!(vec![Value::Null; attempts])
        );
    }
    assert!(
        app.project.delivery(&accepted, 1).await["attempts"][0]["error"]
            .as_str()
            .unwrap()
            .contains("30 seconds")
    );
}

#[tokio::test]
async fn each_attempt_reports_the_allowance_as_it_then_is() {
    let app = App::start().await;
    let hook = app.web.page().status(500);
    let accepted = report(&app, &hook).await;
    app.project.delivery(&accepted, 1).await;
    app.project.sync(&app.web.page()).await;
    app.project.set_plan(json!({"monthly_credits": 10})).await;
    app.pass("1m").await;

    let remaining = async |n| hook.visit(n).await.json()["meta"]["quota"]["remaining"].clone();
    assert_eq!([remaining(1).await, remaining(2).await], [49, 8]);
}

#[tokio::test]
async fn a_resend_is_one_more_attempt_for_as_long_as_the_result_is_kept() {
    let app = App::with(Web::start().await, &["--webhook-delays=10ms"]).await;
    let hook = app.web.page().status(500);
    let accepted = report(&app, &hook).await;
    app.project.delivery(&accepted, 2).await;
    app.pass("29d").await;

    for (attempts, status, outcome) in [(3, 500, "failed"), (4, 200, "delivered"), (5, 200, "delivered")] {
        hook.status(status);
        assert_eq!(resend(&app, &accepted).await.expect(200).field("status"), "pending");
        assert_eq!(app.project.delivery(&accepted, attempts).await["status"], outcome);
    }
    app.pass("1d 1s").await;
    assert_eq!(resend(&app, &accepted).await.refusal(), "410 stale");
    assert_eq!(hook.visits().len(), 5);
}

#[tokio::test]
async fn a_resend_during_an_attempt_follows_it() {
    let app = App::start().await;
    let hook = app.web.page().held();
    let accepted = report(&app, &hook).await;
    hook.visit(1).await;
    resend(&app, &accepted).await.expect(200);
    hook.release();
    assert_eq!(column(&app.project.delivery(&accepted, 2).await, "status"), json!([200, 200]));
}

#[tokio::test]
async fn a_delivery_survives_a_kill_between_attempts_and_during_one() {
    let (data, web) = (tempfile::tempdir().unwrap(), Web::start().await);
    let mut command = Program::command(data.path(), &web);
    command.env("FETCHONCE_WEBHOOK_DELAYS", "2s");
    let server = Program::start(&mut command).await;
    let mut project = server.api.project(json!({})).await;
    let hook = web.page().status(500);
    let accepted = project.post(&web.page().url, json!({"report_to": hook.url})).await;
    project.delivery(&accepted, 1).await;
    hook.status(200).held();
    drop(server);

    let server = Program::start(&mut command).await;
    hook.visit(2).await;
    drop(server);
    hook.release();

    let server = Program::start(&mut command).await;
    project.api = server.api.clone();
    assert_eq!(column(&project.delivery(&accepted, 2).await, "status"), json!([500, 200]));
}
