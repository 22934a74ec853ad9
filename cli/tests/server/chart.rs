//! The chart's counts agree with the history.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::{App, Project, eventually};

async fn today(project: &Project) -> [i64; 3] {
    let days = project.admin("GET /days", Value::Null).await.json();
    ["runs", "hits", "failures"].map(|counter| days["days"][29][counter].as_i64().unwrap())
}

#[tokio::test]
async fn duplicates_under_one_key_are_one_hit() {
    let App { project, web, .. } = &App::start().await;
    let page = web.page();
    project.sync(&page).await;
    join_all((0..10).map(|_| project.post(&page.url, json!({"key": "once"})))).await;
    assert_eq!((today(project).await, project.list("/requests?").await.len()), ([1, 1, 0], 2));
}

#[tokio::test]
async fn each_request_that_shares_a_failed_run_is_a_failure() {
    let App { project, web, .. } = &App::start().await;
    let (page, sibling) = (web.page().status(404).held(), project.sibling().await);
    let first = project.accept(&page).await;
    join_all([project, project, &sibling].map(|project| project.accept(&page))).await;
    // These are saved while the run is open, and the next only after it has failed.
    assert_eq!(today(project).await, [0, 2, 0]);
    join_all([project, project].map(|project| project.accept(&page))).await;
    page.release();
    project.outcome(&first).await.expect(422);

    eventually(async || {
        (today(project).await == [0, 0, 5] && today(&sibling).await == [0, 0, 1]).then_some(())
    })
    .await;
    assert_eq!(project.list("/requests?status=failed").await.len(), 5);
}
