use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fetchonce_shared::backend::*;
use fetchonce_shared::clock::{DAY, Timestamp};
use futures::future::join_all;
use tokio::sync::mpsc;

/// After any back end's own idea of now.
const LATER: Timestamp = Timestamp::constant(4_000_000_000, 0);

pub struct Subject {
    pub table: Arc<dyn Table>,
    pub blobs: Arc<dyn Blobs>,
    pub queue: Arc<dyn Queue>,
    /// The bodies that come out of `queue`.
    pub received: mpsc::UnboundedReceiver<String>,
}

impl Subject {
    /// Whether the commit applied. Only a busy table is asked again.
    async fn commit(&self, writes: impl Into<Vec<Write>>) -> bool {
        let writes = writes.into();
        loop {
            match self.table.commit(writes.clone()).await {
                Ok(()) => return true,
                Err(TableError::Rejected) => return false,
                Err(TableError::Busy(_)) => tokio::task::yield_now().await,
                Err(error) => panic!("{error}"),
            }
        }
    }

    async fn row(&self, sort: &str) -> Option<Row> {
        self.table.get(&[key(sort)]).await.unwrap().remove(0)
    }

    async fn sorts(&self, index: Index, partition: &str, below: Option<&str>, limit: usize) -> Vec<String> {
        let query = Query { index, partition: partition.into(), below: below.map(Into::into), limit };
        self.table
            .query(&query)
            .await
            .unwrap()
            .into_iter()
            .map(|entry| format!("{}>{}", entry.sort, entry.row.sort))
            .collect()
    }
}

fn key(sort: &str) -> Key {
    Key::new("p", sort)
}

fn row(sort: &str, expect: Expect, revision: &str) -> Put {
    let document = format!("{sort} é\"\u{1f34f}");
    Put {
        key: key(sort),
        expect,
        revision: revision.into(),
        document,
        expires: None,
        due: None,
        listed: None,
    }
}

fn put(sort: &str, expect: Expect, revision: &str) -> Write {
    Write::Put(row(sort, expect, revision))
}

fn add(sort: &str, changes: &[(&str, i64, Option<i64>)]) -> Write {
    let additions = changes.iter().map(|&(counter, amount, ceiling)| Addition {
        counter: counter.into(),
        amount,
        ceiling,
    });
    Write::Add { key: key(sort), additions: additions.collect(), expires: Some(LATER) }
}

pub async fn a_put_reads_back_in_the_order_asked(subject: Subject) {
    assert!(subject.commit([put("a", Expect::Absent, "1"), put("b", Expect::Anything, "2")]).await);
    let rows = subject.table.get(&["b", "missing", "a"].map(key)).await.unwrap();
    let expected = |sort, revision: &str| {
        Some(Row {
            revision: revision.into(),
            document: row(sort, Expect::Anything, "").document,
            ..Row::default()
        })
    };
    assert_eq!(rows, [expected("b", "2"), None, expected("a", "1")]);
}

pub async fn conditions_guard_puts(subject: Subject) {
    let at = |revision: &str| Expect::Revision(revision.into());
    let steps = [
        (at("1"), false),
        (Expect::Absent, true),
        (Expect::Absent, false),
        (at("0"), false),
        (at("1"), true),
        (at("1"), false),
    ];
    for (step, (expect, applies)) in steps.into_iter().enumerate() {
        assert_eq!(subject.commit([put("a", expect, &step.to_string())]).await, applies, "step {step}");
    }
    assert_eq!(subject.row("a").await.unwrap().revision, "4");
    for _ in 0..2 {
        assert!(subject.commit([Write::Delete(key("a"))]).await);
    }
    assert_eq!(subject.row("a").await, None);
}

pub async fn a_commit_is_all_or_nothing(subject: Subject) {
    subject.commit([put("kept", Expect::Absent, "1"), put("taken", Expect::Absent, "1")]).await;
    let others =
        [put("new", Expect::Absent, "2"), add("count", &[("n", 1, None)]), Write::Delete(key("kept"))];
    let present = async || {
        join_all(["new", "count", "kept"].map(|sort| subject.row(sort)))
            .await
            .iter()
            .map(Option::is_some)
            .collect::<Vec<_>>()
    };
    for failing in [put("taken", Expect::Absent, "2"), add("full", &[("n", 1, Some(0))])] {
        assert!(!subject.commit([&others[..], &[failing]].concat()).await);
        assert_eq!(present().await, [false, false, true]);
    }
    assert!(subject.commit(others).await);
    assert_eq!(present().await, [true, true, false]);
}

pub async fn counters_start_at_zero_and_keep_under_their_ceilings(subject: Subject) {
    assert!(!subject.commit([add("m", &[("used:2031-01", 3, Some(2))])]).await);
    assert!(subject.commit([add("m", &[("used:2031-01", 3, Some(3)), ("running", 1, None)])]).await);
    assert!(!subject.commit([add("m", &[("running", 1, Some(9)), ("used:2031-01", 1, Some(3))])]).await);
    assert!(subject.commit([add("m", &[("used:2031-01", -2, None), ("used:2031-02", 1, Some(1))])]).await);
    let expected = [("running", 1), ("used:2031-01", 1), ("used:2031-02", 1)]
        .map(|(name, value)| (name.to_owned(), value));
    assert_eq!(subject.row("m").await.unwrap().counters, expected.into());
}

pub async fn one_of_many_rivals_wins(subject: Subject) {
    let wins = |results: Vec<bool>| results.into_iter().filter(|won| *won).count();
    assert_eq!(wins(join_all((0..20).map(|_| subject.commit([put("one", Expect::Absent, "1")]))).await), 1);
    let take =
        |n| subject.commit([put(&format!("r{n:02}"), Expect::Absent, "1"), add("m", &[("n", 1, Some(7))])]);
    assert_eq!(wins(join_all((0..20).map(take)).await), 7);
    assert_eq!(subject.row("m").await.unwrap().counters["n"], 7);
    assert_eq!(subject.sorts(Index::Primary, "p", None, 99).await.len(), 9);
}

pub async fn queries_are_ordered_and_paged(subject: Subject) {
    subject.commit(["b", "a", "d", "C", "c"].map(|sort| put(sort, Expect::Absent, "1"))).await;
    assert_eq!(subject.sorts(Index::Primary, "p", None, 2).await, ["d>d", "c>c"]);
    assert_eq!(subject.sorts(Index::Primary, "p", Some("c"), 9).await, ["b>b", "a>a", "C>C"]);
    assert!(subject.sorts(Index::Primary, "other", None, 9).await.is_empty());
}

pub async fn indexes_are_sparse_and_follow_their_rows(subject: Subject) {
    let indexed = |sort, due: Option<&str>, listed: Option<&str>| {
        let (due, listed) = (due.map(|at| Key::new("due", at)), listed.map(|list| Key::new(list, sort)));
        Write::Put(Put { due, listed, ..row(sort, Expect::Anything, "1") })
    };
    subject
        .commit([
            indexed("a", Some("2"), Some("x")),
            indexed("b", Some("1"), None),
            indexed("c", None, Some("x")),
        ])
        .await;
    assert_eq!(subject.sorts(Index::Due, "due", None, 9).await, ["2>a", "1>b"]);
    assert_eq!(subject.sorts(Index::List, "x", Some("c"), 9).await, ["a>a"]);

    subject
        .commit([indexed("a", None, Some("y")), indexed("b", Some("3"), None), Write::Delete(key("c"))])
        .await;
    assert_eq!(subject.sorts(Index::Due, "due", None, 9).await, ["3>b"]);
    assert!(subject.sorts(Index::List, "x", None, 9).await.is_empty());
    assert_eq!(subject.sorts(Index::List, "y", None, 9).await, ["a>a"]);
}

pub async fn the_largest_rows_and_batches_fit(subject: Subject) {
    let sorts: Vec<String> = (0..MAX_BATCH).map(|n| format!("{n:03}")).collect();
    let large = |(n, sort): (usize, &String)| {
        let document = "x".repeat(if n % 20 == 0 { 300_000 } else { 10 });
        Write::Put(Put { document, ..row(sort, Expect::Absent, "1") })
    };
    assert!(subject.commit(sorts.iter().enumerate().map(large).collect::<Vec<_>>()).await);
    let rows = subject.table.get(&sorts.iter().map(|sort| key(sort)).collect::<Vec<_>>()).await.unwrap();
    assert_eq!(rows.iter().flatten().map(|row| row.document.len()).sum::<usize>(), 5 * 300_000 + 950);
    // More than DynamoDB gives in one reply.
    assert_eq!(subject.sorts(Index::Primary, "p", None, MAX_BATCH).await.len(), MAX_BATCH);
}

pub async fn blobs_read_back_whole(subject: Subject) {
    assert_eq!(subject.blobs.get("results/missing").await.unwrap(), None);
    for size in [0, 1, 7_000_000] {
        let bytes: Bytes = (0..=250).cycle().take(size).collect();
        subject.blobs.put("results/a", bytes.clone(), LATER).await.unwrap();
        assert!(subject.blobs.get("results/a").await.unwrap() == Some(bytes));
    }
}

pub async fn letters_arrive_and_not_before_their_delay(mut subject: Subject) {
    let sent = tokio::time::Instant::now();
    for (body, delay) in [("never", DAY), ("later", Duration::from_millis(1200)), ("now é", Duration::ZERO)]
    {
        let message = Message { body: body.into(), delay, tenant: "org_a".into(), targets: vec!["t".into()] };
        subject.queue.send(message).await.unwrap();
    }
    let mut bodies = Vec::new();
    while bodies.len() < 2 {
        let body = subject.received.recv().await.unwrap();
        assert!(body != "later" || sent.elapsed() >= Duration::from_millis(1200));
        bodies.push(body);
    }
    bodies.sort();
    assert_eq!(bodies, ["later", "now é"]);
}
