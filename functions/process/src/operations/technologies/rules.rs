//! Reading `rules.toml`, whose head says how rules are written.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use serde::Deserialize;

/// Each kind of clue: its key in a rule, its name in a result, and how sure one match makes us.
pub const KINDS: [(&str, &str, u32); 7] = [
    ("header", "header", 100),
    ("cookie", "cookie", 90),
    ("meta", "meta", 100),
    ("asset", "script", 100),
    ("markup", "html", 80),
    ("inline", "inline_script", 90),
    ("global", "js", 100),
];

pub static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::read(include_str!("rules.toml")));

pub struct Rules {
    pub technologies: Vec<Technology>,
    pub kinds: Vec<Kind>,
}

#[derive(Deserialize)]
pub struct Technology {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub category: String,
    pub site: String,
    pub cpe: Option<String>,
    #[serde(default)]
    pub implies: Vec<String>,
    #[serde(default)]
    pub globals: Vec<String>,
    #[serde(flatten)]
    patterns: BTreeMap<String, String>,
}

pub struct Kind {
    pub name: &'static str,
    pub confidence: u32,
    all: RegexSet,
    /// For each pattern: its technology, and itself alone, for reading a version.
    each: Vec<(usize, OnceLock<Regex>)>,
}

impl Rules {
    fn read(text: &str) -> Self {
        let categories: BTreeMap<String, BTreeMap<String, Technology>> =
            toml::from_str(text).expect("a test reads it");
        let named = |(category, members): (String, BTreeMap<_, _>)| {
            members.into_iter().map(move |(name, rule)| Technology {
                name,
                category: category.clone(),
                ..rule
            })
        };
        let technologies: Vec<Technology> = categories.into_iter().flat_map(named).collect();
        let kind = |(key, name, confidence)| {
            let patterns = technologies
                .iter()
                .enumerate()
                .filter_map(|(index, technology)| Some((index, technology.pattern(key)?)));
            let (owners, patterns): (Vec<_>, Vec<_>) = patterns.unzip();
            let all = RegexSetBuilder::new(patterns)
                .unicode(false)
                .case_insensitive(true)
                .multi_line(true)
                .dfa_size_limit(16 << 20)
                .build();
            Kind {
                name,
                confidence,
                all: all.expect("a test reads them"),
                each: owners.into_iter().map(|owner| (owner, OnceLock::new())).collect(),
            }
        };
        Self { kinds: KINDS.map(kind).into(), technologies }
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.technologies.iter().position(|technology| technology.name == name)
    }
}

impl Technology {
    fn pattern(&self, key: &str) -> Option<String> {
        let globals = || {
            self.globals
                .iter()
                .map(|path| format!("(?-i:{})=v?<v>?", regex::escape(path)))
                .reduce(|a, b| a + "|" + &b)
        };
        let pattern = if key == "global" { globals()? } else { self.patterns.get(key)?.clone() };
        let anchor = if matches!(key, "asset" | "inline") { "" } else { "^" };
        Some(format!("{anchor}(?:{})", pattern.replace("<v>", r"(\d+(?:\.\d+){0,3})")))
    }
}

impl Kind {
    /// The technologies that `clues` show, each with its version if they tell that.
    pub fn matches(&self, clues: &str) -> impl Iterator<Item = (usize, Option<String>)> {
        self.all.matches(clues.as_bytes()).into_iter().map(move |at| {
            let ((owner, alone), pattern) = (&self.each[at], &self.all.patterns()[at]);
            let build = || {
                RegexBuilder::new(pattern)
                    .unicode(false)
                    .case_insensitive(true)
                    .multi_line(true)
                    .build()
                    .expect("the set has it")
            };
            let matches =
                pattern.contains(r"(\d+").then(|| alone.get_or_init(build).captures_iter(clues.as_bytes()));
            let version =
                matches.into_iter().flatten().find_map(|groups| groups.iter().skip(1).flatten().next());
            (*owner, version.map(|version| String::from_utf8_lossy(version.as_bytes()).into_owned()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_well_formed() {
        assert!(RULES.technologies.len() >= 150);
        for Technology { name, implies, patterns, .. } in &RULES.technologies {
            assert!(
                implies.iter().all(|implied| RULES.index_of(implied).is_some()),
                "{name} implies what has no rule"
            );
            assert!(
                patterns.keys().all(|key| KINDS.iter().any(|kind| kind.0 == *key)),
                "{name} has an unknown key"
            );
            let has_own_group = |pattern: &String| pattern.replace("\\(", "").replace("(?", "").contains('(');
            assert!(
                !patterns.values().any(has_own_group),
                "{name} has a group that would be read as a version"
            );
        }
        assert!(
            RULES.kinds.iter().all(|kind| kind.matches("\n").next().is_none()),
            "a pattern matches anything"
        );
    }
}
