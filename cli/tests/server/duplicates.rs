use std::collections::HashSet;

use futures::future::join_all;
use serde_json::json;

use crate::support::{App, Reply, article};

#[tokio::test]
async fn the_cache_is_the_organizations_and_obeys_max_age() {
    let app = App::start().await;
    let page = app.web.page();
    app.project.sync(&page).await;
    app.pass("90s").await;

    let hit = app.project.sibling().await.accept(&page).await;
    assert_eq!(hit.headers("x-cache x-cache-age x-quota-cost x-quota-remaining"), "hit 90 0 49");
    assert_ne!(hit.header("x-processing-time-ms"), "-");
    for (max_age, cache) in [(json!("2m"), "hit"), (json!(60), "miss"), (json!(0), "miss")] {
        assert_eq!(
            app.project.post(&page.url, json!({"sync": true, "max_age": max_age})).await.header("x-cache"),
            cache
        );
    }
    assert_eq!(app.api.project(json!({})).await.sync(&page).await.header("x-cache"), "miss");
    assert_eq!((page.visits().len(), app.project.usage().await), (4, (3, 0)));
}

#[tokio::test]
async fn a_failed_refresh_leaves_the_last_success_in_the_cache() {
    let app = App::start().await;
    let page = app.web.page();
    app.project.sync(&page).await;
    app.project.post(&page.status(500).url, json!({"sync": true, "max_age": 0})).await.expect(422);
    assert_eq!(app.project.sync(&page).await.expect(200).header("x-cache"), "hit");
}

#[tokio::test]
async fn what_counts_as_the_same_work() {
    let app = App::start().await;
    let url = format!("{}?a=1&b=2", app.web.page().url);
    let cases = [
        (url.clone(), json!({}), "miss"),
        (
            url.replace("example.com", "EXAMPLE.com:80"),
            json!({"render": "auto", "labels": {"a": "b"}}),
            "hit",
        ),
        (
            url.clone(),
            json!({"page_options": {"delay": 0, "block_ads": "false"}, "residential": false}),
            "hit",
        ),
        (url.replace("a=1&b=2", "b=2&a=1"), json!({}), "miss"),
        (format!("{url}#top"), json!({}), "miss"),
        (url.clone(), json!({"render": "never"}), "miss"),
        (url.clone(), json!({"operation": "meta"}), "miss"),
    ];
    for (url, options, cache) in cases {
        assert_eq!(app.project.post(&url, options.clone()).await.header("x-cache"), cache, "{url} {options}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn identical_requests_share_one_run_and_its_outcome() {
    let app = App::start().await;
    for (status, outcome, used) in [(200, 200, 1), (500, 422, 0)] {
        let first = app.api.project(json!({"monthly_credits": 1, "max_concurrent": 1})).await;
        let projects = [first.sibling().await, first];
        let page = app.web.page().status(status).held();
        let post =
            |n: usize| projects[n % 2].post(&page.url, json!({"max_age": 0, "labels": {"n": n.to_string()}}));
        let accepts = join_all((0..50).map(post)).await;

        let mut charges: Vec<_> =
            accepts.iter().map(|reply| reply.headers("x-cache x-quota-cost x-cache-age")).collect();
        charges.sort();
        assert_eq!(charges, [vec!["hit 0 -"; 49], vec!["miss 1 -"]].concat());
        assert_eq!(accepts.iter().map(Reply::token).collect::<HashSet<_>>().len(), 50);
        page.release();
        for (n, accepted) in accepts.iter().enumerate() {
            let done = projects[n % 2].outcome(accepted).await.expect(outcome);
            assert_eq!(done.header("x-labels"), format!(r#"{{"n":"{n}"}}"#));
        }
        assert_eq!((page.visits().len(), projects[0].usage().await), (1, (used, 0)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_retries_are_one_request_answered_in_each_ones_mode() {
    let app = App::start().await;
    let page = app.web.page();
    let post = |n| app.project.post(&page.url, json!({"key": "k", "max_age": 0, "sync": n % 2 == 0}));
    let replies = join_all((0..30).map(post)).await;

    assert_eq!(replies.iter().map(Reply::token).collect::<HashSet<_>>().len(), 1);
    assert_eq!(replies.iter().filter(|reply| reply.header("idempotent-replayed") == "true").count(), 29);
    for (n, reply) in replies.iter().enumerate() {
        assert!(reply.text.contains(if n % 2 == 0 { "north hedge" } else { "accepted" }));
    }
    assert_eq!((page.visits().len(), app.project.usage().await), (1, (1, 0)));
}

#[tokio::test]
async fn a_replay_gives_the_first_outcome_whatever_has_changed() {
    let app = App::start().await;
    let page = app.web.page().status(404);
    let post = |key| app.project.post(&page.url, json!({"key": key, "max_age": 0, "sync": true}));
    let failed = post("a").await;
    page.status(200);
    let old = post("b").await;
    page.body(article("<p>This year the pears came in first, a whole week before the apples.</p>"));

    assert!(post("c").await.text.contains("pears"));
    assert_eq!((post("a").await.text, post("b").await.text), (failed.text, old.text));
}

#[tokio::test]
async fn a_key_is_bound_to_its_request_and_its_project() {
    let app = App::start().await;
    let page = app.web.page();
    let first = app.project.post(&page.url, json!({"key": "k"})).await;
    let changes = [
        json!({"operation": "meta"}),
        json!({"max_age": 5}),
        json!({"labels": {"a": "b"}}),
        json!({"render": "never"}),
        json!({"report_to": "http://hooks.example.com/"}),
        json!({"report_to": "unchecked when sync", "sync": true}),
    ];
    for mut change in changes {
        change["key"] = "k".into();
        assert_eq!(app.project.post(&page.url, change).await.refusal(), "422 idempotency_key_reused");
    }
    let respelled = json!({"key": "k", "max_age": "1 week", "labels": {}, "render": "auto"});
    assert_eq!(app.project.post(&page.url, respelled).await.token(), first.token());
    assert_ne!(
        app.project.sibling().await.post(&page.url, json!({"key": "k"})).await.expect(200).token(),
        first.token()
    );
}
