use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ADMIN_TOKEN, App, Web};

/// Whether it succeeded, and all that it printed.
async fn fetchonce(token: &str, args: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fetchonce"));
    command.args(args).env_clear().env("FETCHONCE_ADMIN_TOKEN", token);
    let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn init_makes_a_working_key_and_is_safe_to_repeat() {
    let app = App::start().await;
    let mut project = app.project.clone();
    for _ in 0..2 {
        let (_, printed) = fetchonce(ADMIN_TOKEN, &["init", &app.api.url]).await;
        project.key = printed.split_once("API key").unwrap().1.split_whitespace().next().unwrap().into();
        project.sync(&app.web.page()).await.expect(200);
    }
    let orgs = app.api.admin("GET /admin/orgs", Value::Null).await.json();
    assert_eq!((&orgs["items"][0]["usage"]["used"], &orgs["items"][2]), (&json!(2), &Value::Null));

    let (succeeded, printed) = fetchonce("wrong", &["init", &app.api.url]).await;
    assert!(!succeeded && printed.contains("admin token"));
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_passes_a_sound_deployment_and_names_what_another_lacks() {
    let app = App::start().await;
    let hook = app.web.page();
    let doctor = async |app: &App, endpoint: &str| {
        let own = ["--public-url=http://self.example.com", "--wait=3", "--webhook", endpoint];
        fetchonce(ADMIN_TOKEN, &[&["doctor", &app.api.url][..], &own].concat()).await
    };
    let (healthy, printed) = doctor(&app, &hook.url).await;
    assert!(
        healthy && printed.contains("ok       a screenshot") && printed.contains("skipped  the model"),
        "{printed}"
    );
    assert!(hook.visit(1).await.header("x-urlpipe-signature").is_some());
    let probe =
        hook.visit(1).await.json()["final_url"].as_str().unwrap().replace("http://self.example.com", "GET ");
    app.api.call(&probe, "", Value::Null).await.expect(404);

    let web = Web::start().await;
    let model = format!("--model-url=http://{}/v1", web.address);
    let impatient = App::with(web, &["--sync-wait=2s", "--browser=none", "--model=none", &model]).await;
    let (healthy, printed) = doctor(&impatient, &impatient.web.page().status(401).url).await;
    assert!(
        !healthy
            && printed.contains("FAILED   the model")
            && printed.contains("FAILED   a sync wait")
            && printed.contains("HTTP status 401"),
        "{printed}"
    );
}
