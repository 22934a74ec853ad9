use serde_json::{Value, json};

use crate::support::App;

async fn links(app: &App, content_type: &str, body: &'static str) -> Value {
    let page = app
        .web
        .at(&format!("http://example.com/a/{}", body.len()))
        .header("content-type", content_type)
        .body(body);
    app.project
        .post(&page.url, json!({"operation": "links", "sync": true, "render": "never"}))
        .await
        .expect(200)
        .json()
}

#[tokio::test]
async fn each_web_link_comes_once_with_its_first_words() {
    let app = App::start().await;
    let html = "<base href=/b/><a href=' c '><img src=x.png></a><a href=tel:1>Call</a><a name=top>Top</a>\
        <a href=//example.org><img alt='The  press'></a><A HREF=/b/c>Cox\n<b>apples</b></a><a href=c>More</a>\
        <template><a href=t>Unused</a></template><map><area href=d alt=Damsons></map>";
    let expected = json!([
        {"url": "http://example.com/b/c", "text": "Cox apples"},
        {"url": "http://example.org/", "text": "The press"},
        {"url": "http://example.com/b/d", "text": "Damsons"},
    ]);
    assert_eq!(links(&app, "text/html", html).await, expected);
    for (html, text) in [
        ("<div><template shadowrootmode=open><a href=/x>In a shadow</a></template></div>", "In a shadow"),
        ("<a href=/x><h3>Pears</h3><h4>Late</h4>By <b>A</b>nn<i hidden>Menu</i></a>", "Pears Late By Ann"),
        ("<a href=/x><svg><title>Home</title></svg></a>", "Home"),
        ("<frameset><frame src=/x title=Contents></frameset>", "Contents"),
    ] {
        assert_eq!(
            links(&app, "text/html", html).await,
            json!([{"url": "http://example.com/x", "text": text}])
        );
    }
    assert_eq!(links(&app, "text/html", "<p>No links.").await, json!([]));
    assert_eq!(
        links(&app, "text/markdown", "See [the `rows`](rows.md), or ask <pickers@example.com>.").await,
        json!([{"url": "http://example.com/a/rows.md", "text": "the rows"}])
    );
}
