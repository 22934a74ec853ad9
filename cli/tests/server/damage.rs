//! A damaged record is no outage: nobody is told to try again.

use serde_json::json;

use crate::support::App;

fn damage(app: &App, sql: &str) {
    let database = rusqlite::Connection::open(app.folder.path().join("fetchonce.db")).unwrap();
    assert!(database.execute(sql, []).unwrap() > 0);
}

#[tokio::test]
async fn a_damaged_row_is_a_500_and_a_later_version_a_503() {
    let app = App::start().await;
    let done = app.project.sync(&app.web.page()).await;
    for (document, status, code) in [("{", 500, "damaged"), (r#"{"v9":{}}"#, 503, "unavailable")] {
        damage(&app, &format!("UPDATE items SET document = '{document}' WHERE pk LIKE 'run#%'"));
        assert_eq!(app.project.outcome(&done).await.expect(status).field("error"), code);
    }
}

#[tokio::test]
async fn a_damaged_cache_entry_is_a_miss() {
    let app = App::start().await;
    let page = app.web.page();
    app.project.sync(&page).await;
    damage(&app, "UPDATE items SET document = '{}' WHERE pk LIKE 'work#%'");
    for cache in ["miss", "hit"] {
        assert_eq!(app.project.sync(&page).await.expect(200).header("x-cache"), cache);
    }
}

#[tokio::test]
async fn a_webhook_whose_result_is_gone_fails_on_record() {
    let app = App::start().await;
    let (page, hook) = (app.web.page(), app.web.page());
    app.project.sync(&page).await;
    damage(&app, "DELETE FROM blobs");
    let accepted = app.project.post(&page.url, json!({"report_to": hook.url})).await;
    let delivery = app.project.delivery(&accepted, 1).await;
    assert!(
        delivery["attempts"][0]["error"].as_str().unwrap().contains("damaged") && hook.visits().is_empty()
    );
    app.project.post(&page.url, json!({"sync": true, "max_age": 0})).await.expect(200);
}
