use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

/// The operator's own routes for host names. The first that matches wins.
#[derive(Clone, Debug, Default)]
pub struct ConnectTo(Vec<Route>);

#[derive(Clone, Debug)]
struct Route {
    /// A name, `*.suffix` or `*`.
    pattern: String,
    port: Option<u16>,
    target: SocketAddr,
}

impl ConnectTo {
    pub fn lookup(&self, host: &str, port: u16) -> Option<SocketAddr> {
        let host = normal(host);
        let is_ip = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if is_ip || host == "localhost" || host.ends_with(".localhost") {
            return None;
        }
        let matches = |route: &&Route| match route.pattern.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => host == route.pattern,
        };
        let routes = self.0.iter().filter(|route| route.port.is_none_or(|only| only == port));
        routes.into_iter().find(matches).map(|route| route.target)
    }
}

fn normal(host: &str) -> String {
    host.trim().trim_end_matches('.').to_ascii_lowercase()
}

impl FromStr for ConnectTo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let route = |entry| parse_route(entry).ok_or(format!("`{entry}` is not HOST[:PORT]=IP:PORT"));
        entries.map(route).collect::<Result<_, _>>().map(Self)
    }
}

fn parse_route(entry: &str) -> Option<Route> {
    let (from, target) = entry.split_once('=')?;
    let (host, port) = match from.split_once(':') {
        Some((host, port)) => (host, Some(port.trim().parse().ok()?)),
        None => (from, None),
    };
    let pattern = normal(host);
    let name = pattern.strip_prefix("*.").unwrap_or(&pattern);
    let valid = pattern == "*" || !(name.is_empty() || name.contains('*'));
    valid.then_some(Route { pattern, port, target: target.trim().parse().ok()? })
}
