//! Load in virtual time: 10 ms transactions, 5 ms for any other call, pages that take a second, and
//! 1,000 write units a second for each partition key.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::client::Ask;
use crate::cluster::Cluster;
use crate::world::{World, in_virtual_time};

#[derive(Clone, Copy)]
pub struct Load {
    pub orgs: usize,
    pub shards: u8,
    pub per_second: usize,
    pub seconds: usize,
    /// Whether every request is for the same page.
    pub identical: bool,
}

pub struct Figures {
    pub load: Load,
    pub accepted: usize,
    pub refused: usize,
    pub unavailable: usize,
    pub runs: usize,
    /// As the admin API gives them, once all is over.
    pub credits_used: usize,
    pub still_running: usize,
    pub median: Duration,
    pub p99: Duration,
    pub violation: Option<String>,
}

impl Load {
    pub fn run(self) -> Figures {
        in_virtual_time(async {
            let cluster = Cluster::start(World::steady(), 0);
            let count = self.per_second * self.seconds;
            // The last request takes the last credit, so the ceilings are tight where it matters.
            let credits = count.div_ceil(self.orgs);
            let plan =
                json!({"monthly_credits": credits, "max_concurrent": credits, "meter_shards": self.shards});
            let mut accounts = Vec::new();
            for _ in 0..self.orgs {
                accounts.extend(cluster.sign_up(plan.clone(), &[None]).await);
            }

            let (began, mut callers) = (Instant::now(), JoinSet::new());
            for n in 0..count {
                let url = format!("https://s{}.example.com/", if self.identical { 0 } else { n });
                let ask = Ask { key: Some(n.to_string()), ..Ask::new(&accounts[n % self.orgs], url) };
                // At random moments, as real arrivals are.
                let (cluster, at) =
                    (cluster.clone(), began + cluster.world.millis(0..=self.seconds as u64 * 1000));
                callers.spawn(async move {
                    sleep_until(at).await;
                    (cluster.post(&ask).await.map_or(503, |reply| reply.status), at.elapsed())
                });
            }
            let (statuses, mut times): (Vec<u16>, Vec<Duration>) =
                callers.join_all().await.into_iter().unzip();
            times.sort_unstable();
            cluster.run_out(Duration::from_hours(1)).await;

            let mut usage = [0, 0];
            for account in &accounts {
                let org = cluster.admin(&format!("GET /admin/orgs/{}", account.org), Value::Null).await;
                let org: Value =
                    serde_json::from_str(&org.expect("faults are off").body).expect("it is JSON");
                for (sum, key) in usage.iter_mut().zip(["used", "running"]) {
                    *sum += org["usage"][key].as_u64().unwrap_or(u64::MAX) as usize;
                }
            }
            let mut state = cluster.world.lock();
            state.audit.close();
            let with = |class| statuses.iter().filter(|status| **status / 100 == class).count();
            Figures {
                load: self,
                accepted: with(2),
                refused: with(4),
                unavailable: with(5),
                runs: state.counts.get("page").map_or(0, |pages| *pages as usize),
                credits_used: usage[0],
                still_running: usage[1],
                median: times[count / 2],
                p99: times[count * 99 / 100],
                violation: state.audit.violation.take(),
            }
        })
    }
}

impl Figures {
    pub const HEADER: &str =
        "  orgs shards  a second  seconds  accepted    4xx    5xx    runs  credits   median      p99";

    /// Whether every request was taken, and ran and was charged exactly as often as it should be.
    pub fn held(&self) -> bool {
        let sent = self.load.per_second * self.load.seconds;
        let runs = if self.load.identical { 1 } else { sent };
        let totals = (self.accepted, self.runs, self.credits_used, self.still_running);
        totals == (sent, runs, runs, 0) && self.violation.is_none()
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { accepted, refused, unavailable, runs, credits_used, .. } = self;
        let Load { orgs, shards, per_second, seconds, identical } = self.load;
        let (median, p99) = (self.median.as_millis(), self.p99.as_millis());
        write!(
            out,
            "{orgs:6} {shards:6} {per_second:9} {seconds:8} {accepted:9} {refused:6} {unavailable:6} "
        )?;
        write!(
            out,
            "{runs:7} {credits_used:8} {median:5} ms {p99:5} ms {}",
            if identical { " identical" } else { "" }
        )?;
        self.violation.iter().try_for_each(|violation| write!(out, " {violation}"))
    }
}
