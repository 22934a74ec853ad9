//! Data folders that releases wrote, which every later version must open. Never change or remove one.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use serde_json::{Value, json};

use crate::support::{App, Web};

const PAGE: &str = "http://example.com/kept";
const HOOK: &str = "http://example.com/hook";

fn releases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

fn keyed() -> Value {
    json!({"key": "first", "labels": {"kept": "yes"}, "report_to": HOOK})
}

#[tokio::test]
async fn every_released_folder_opens_whole() {
    let folders: Vec<_> = std::fs::read_dir(releases()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    for release in folders {
        let (folder, mut bytes, web) = (tempfile::tempdir().unwrap(), Vec::new(), Web::start().await);
        flate2::read::GzDecoder::new(&*std::fs::read(release.join("fetchonce.db.gz")).unwrap())
            .read_to_end(&mut bytes)
            .unwrap();
        std::fs::write(folder.path().join("fetchonce.db"), bytes).unwrap();
        let known: Value =
            serde_json::from_slice(&std::fs::read(release.join("known.json")).unwrap()).unwrap();
        let text = |key: &str| known[key].as_str().unwrap().to_owned();
        let hook = web.at(HOOK);
        web.at(PAGE);
        web.at(&format!("{PAGE}/open"));
        let app = App::in_folder(web, &[], folder).await;
        let project = crate::support::Project {
            id: text("project"),
            org: text("org"),
            key: text("key"),
            ..app.project.clone()
        };
        let get = async |token: &str| {
            project.api.call(&format!("GET /result/{}?wait=60", text(token)), &project.key, Value::Null).await
        };

        assert_eq!(get("done").await.text, text("markdown"));
        assert_eq!(get("failed").await.field("reason"), "not_found");
        assert_eq!(get("scrape").await.json()["operations"]["markdown"]["result"], known["markdown"]);
        assert!(get("open").await.expect(200).text.contains("north hedge"));
        assert_eq!(
            project.post(PAGE, keyed()).await.headers("x-result-token idempotent-replayed"),
            format!("{} true", text("done"))
        );
        assert_eq!(
            (project.usage().await, project.list("/requests?label=kept:yes").await.len()),
            ((3, 0), 1)
        );
        // A release's cache entries may be missed, but the page is cached anew.
        project.post(PAGE, json!({"sync": true})).await.expect(200);
        assert_eq!(project.post(PAGE, json!({"sync": true})).await.header("x-cache"), "hit");
        app.pass("1m").await;
        assert_eq!(hook.visit(1).await.json()["token"], known["done"]);
        assert_eq!(project.admin("GET ", Value::Null).await.json()["signing_secret"], known["secret"]);
    }
}

#[tokio::test]
#[ignore = "run it once for each release, to add that release's folder"]
async fn write_this_releases_folder() {
    let App { project, web, folder, .. } = &App::start().await;
    let (page, open) = (web.at(PAGE), web.at(&format!("{PAGE}/open")).held());
    web.at(HOOK).status(500);
    let secret = project.set(json!({"signing": true})).await.field("signing_secret");
    let done = project.post(&page.url, keyed()).await;
    project.delivery(&done, 1).await;
    let known = json!({
        "org": project.org, "project": project.id, "key": project.key, "secret": secret,
        "done": done.token(),
        "markdown": project.outcome(&done).await.text,
        "failed": project.post(&format!("{PAGE}/missing"), json!({"sync": true})).await.token(),
        "scrape": project.post(PAGE, json!({"operation": "scrape", "operations": "meta,markdown", "sync": true})).await.token(),
        "open": project.accept(&open).await.token(),
    });
    open.visit(1).await;

    let (copy, release) = (folder.path().join("copy.db"), releases().join(env!("CARGO_PKG_VERSION")));
    rusqlite::Connection::open(folder.path().join("fetchonce.db"))
        .unwrap()
        .execute("VACUUM INTO ?", [copy.to_str()])
        .unwrap();
    std::fs::create_dir_all(releases()).and_then(|()| std::fs::create_dir(&release)).unwrap();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(&std::fs::read(copy).unwrap()).unwrap();
    std::fs::write(release.join("fetchonce.db.gz"), packed.finish().unwrap()).unwrap();
    std::fs::write(release.join("known.json"), format!("{known:#}\n")).unwrap();
}
