//! Slow pages, hanging endpoints and waiting callers, under Lambda's batching and limits.

use std::sync::Arc;
use std::time::Duration;

use fetchonce_shared::clock::between;
use fetchonce_simulation::{Account, Ask, Cluster, Deployment, HANGING, World, in_virtual_time};
use serde_json::json;
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);
/// With a cap of three, and workers that keep to their batches.
const PLAIN: Deployment =
    Deployment { workers: 3, workers_take_more: false, told_quota: None, ..Deployment::DEFAULT };

fn hanging_page(account: &Arc<Account>, n: u32) -> Ask {
    Ask::new(account, format!("https://{HANGING}{n}.example.com/"))
}

fn hanging_endpoint(account: &Arc<Account>, n: u32) -> Ask {
    let report_to = Some("https://hanging.example.com/");
    Ask { report_to, ..Ask::new(account, format!("https://s{n}.example.com/")) }
}

/// One organization sends `count` slow requests, `apart`. Another sends a quick one with a webhook
/// after each tenth. Gives the longest that one of those was delayed: all but its page's own second.
fn delay(
    deployment: Deployment,
    slow: fn(&Arc<Account>, u32) -> Ask,
    count: u32,
    apart: Duration,
) -> Duration {
    in_virtual_time(async {
        let world = World::steady();
        let cluster = Cluster::deploy(world.clone(), deployment);
        let busy = cluster.sign_up(json!({}), &[None]).await.remove(0);
        let other = cluster.sign_up(json!({}), &[None]).await.remove(0);
        let mut sent = Vec::new();
        for n in 1..=count {
            let (copy, ask) = (cluster.clone(), slow(&busy, n));
            tokio::spawn(async move { copy.post(&ask).await });
            sleep(apart).await;
            if n % 10 == 0 {
                let endpoint: &str = format!("https://quick.example.com/{n}").leak();
                let ask = Ask {
                    report_to: Some(endpoint),
                    ..Ask::new(&other, format!("https://quick{n}.example.com/"))
                };
                sent.push((endpoint, world.now()));
                while cluster.post(&ask).await.is_none() {
                    sleep(SECOND).await;
                }
            }
        }
        cluster.run_out(Duration::from_hours(12)).await;
        let mut state = world.lock();
        state.audit.close();
        assert_eq!(state.audit.violation.take(), None);
        let worst =
            sent.iter().map(|(endpoint, at)| between(*at, state.reached[*endpoint])).max().unwrap() - SECOND;
        println!("{count} requests, {apart:?} apart: {worst:?}");
        worst
    })
}

#[test]
fn thirty_slow_pages_stall_plain_workers_and_not_ours() {
    assert!(delay(PLAIN, hanging_page, 30, SECOND / 2) > 50 * SECOND);
    assert!(delay(Deployment::DEFAULT, hanging_page, 30, SECOND / 2) < 2 * SECOND);
}

#[test]
fn so_do_thirty_hanging_endpoints() {
    assert!(delay(PLAIN, hanging_endpoint, 30, SECOND / 2) > 20 * SECOND);
    assert!(delay(Deployment::DEFAULT, hanging_endpoint, 30, SECOND / 2) < 2 * SECOND);
}

#[test]
fn a_flood_that_outlasts_many_invocations_delays_nobody_else() {
    assert!(delay(Deployment::DEFAULT, hanging_page, 2400, SECOND) < 2 * SECOND);
    assert!(delay(Deployment::DEFAULT, hanging_page, 600, SECOND / 20) < 2 * SECOND);
    assert!(delay(Deployment::DEFAULT, hanging_endpoint, 400, 3 * SECOND) < 2 * SECOND);
}

#[test]
fn waiting_callers_leave_functions_for_the_others() {
    let waiting = |account: &Arc<Account>, n| Ask { sync: true, ..hanging_page(account, n) };
    assert!(
        delay(Deployment { told_quota: None, ..Deployment::DEFAULT }, waiting, 30, 2 * SECOND) > 20 * SECOND
    );
    assert!(delay(Deployment::DEFAULT, waiting, 30, 2 * SECOND) < 2 * SECOND);
}
