//! Ranks the granted tools for a query, by BM25 over their names, descriptions and parameters.

use std::collections::{BTreeSet, HashMap};

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::declare::declare;
use crate::granted::{Granted, parts};
use crate::{Language, Tool, listed, scripts, shortened};

/// This many tools are declared, and some more are named.
const DECLARED: usize = 5;
const NAMES_BYTES: usize = 600;

/// BM25's usual constants: how soon a repeated word stops counting, and how much length matters.
const SATURATION: f64 = 1.2;
const LENGTH: f64 = 0.75;

const FILLERS: &str = "a an and are as at be by can do for from how i in is it me my of on or that the this to what which with";
/// Authors of tools choose freely among the words of each line.
const ALIKE: [&str; 8] = [
    "add create make new insert",
    "delete remove drop forget",
    "get read fetch retrieve show view",
    "find search query look",
    "update edit change modify set",
    "write save store",
    "folder directory dir",
    "image picture photo screenshot",
];

pub fn search(query: &str, language: Language) -> Result<String, String> {
    let granted = Granted::list()?;
    let comment = if language == Language::Python {
        "#"
    } else {
        "//"
    };
    let ranked = rank(&shortened(query, 1000), &granted.tools);
    if ranked.is_empty() {
        return Ok(match &granted.packages(&scripts::look())[..] {
            [] => format!("{comment} No tools are granted to scripts."),
            _ if granted.tools.len() <= 100 && !granted.tools.is_empty() => {
                let all = Vec::from_iter(
                    granted
                        .tools
                        .iter()
                        .map(|tool| granted.spelling(&tool.name, language)),
                );
                format!(
                    "{comment} No tool matches. There are {}.",
                    listed(&all, 4000)
                )
            }
            packages => format!(
                "{comment} No tool matches. The packages, with their numbers of tools: {}.",
                listed(packages, 4000)
            ),
        });
    }
    let (best, others) = ranked.split_at(DECLARED.min(ranked.len()));
    let spelling = |tool: &&Tool| granted.spelling(&tool.name, language);
    let mut parts = Vec::from_iter(
        best.iter()
            .map(|tool| declare(tool, &spelling(tool), language)),
    );
    if !others.is_empty() {
        parts.push(format!(
            "{comment} Other matches: {}.",
            listed(&Vec::from_iter(others.iter().map(spelling)), NAMES_BYTES)
        ));
    }
    Ok(parts.join("\n\n"))
}

/// Stems words, each only once.
struct Words {
    stemmer: Stemmer,
    stems: HashMap<String, String>,
}

impl Words {
    fn of(&mut self, text: &str) -> Vec<String> {
        let text = text.to_snake_case();
        let words = text.split('_').filter(|word| !word.is_empty());
        let stem = |word: &str| match self.stems.get(word) {
            Some(stem) => stem.clone(),
            None => self
                .stems
                .entry(word.into())
                .or_insert(self.stemmer.stem(word).into())
                .clone(),
        };
        words.map(stem).collect()
    }

    /// How often each word is in what describes `tool`. A word of its name counts for several.
    fn count(&mut self, tool: &Tool) -> HashMap<String, f64> {
        #[derive(Default, Deserialize)]
        struct Schema {
            properties: HashMap<String, IgnoredAny>,
        }
        let schema: Schema = serde_json::from_str(&tool.input_schema).unwrap_or_default();
        let parameters = Vec::from_iter(schema.properties.into_keys()).join(" ");
        let (package, own) = parts(&tool.name);
        let mut counts = HashMap::new();
        for (text, weight) in [
            (own, 4.0),
            (package, 2.0),
            (&shortened(&tool.description, 600), 1.0),
            (&shortened(&parameters, 300), 0.5),
        ] {
            self.of(text)
                .into_iter()
                .for_each(|word| *counts.entry(word).or_default() += weight);
        }
        counts
    }
}

fn rank<'a>(query: &str, tools: &'a [Tool]) -> Vec<&'a Tool> {
    let mut words = Words {
        stemmer: Stemmer::create(Algorithm::English),
        stems: HashMap::new(),
    };
    let counts = Vec::from_iter(tools.iter().map(|tool| words.count(tool)));
    let lengths = Vec::from_iter(counts.iter().map(|counts| counts.values().sum::<f64>()));
    let mean_length = lengths.iter().sum::<f64>() / tools.len() as f64;
    let (fillers, alike) = (words.of(FILLERS), ALIKE.map(|line| words.of(line)));
    let asked = words.of(query.trim().trim_start_matches("tools."));

    let mut scores = vec![0.0; tools.len()];
    for word in BTreeSet::from_iter(asked.iter().filter(|word| !fillers.contains(word))) {
        let others = alike
            .iter()
            .find(|line| line.contains(word))
            .map_or(&[][..], |line| line);
        let frequency = |counts: &HashMap<String, f64>| {
            let near = others
                .iter()
                .filter_map(|other| counts.get(other))
                .fold(0.0, |most: f64, count| most.max(count / 3.0));
            counts.get(word).map_or(near, |count| count.max(near))
        };
        let frequencies = Vec::from_iter(counts.iter().map(frequency));
        let having = frequencies
            .iter()
            .filter(|frequency| **frequency > 0.0)
            .count() as f64;
        let rarity = (1.0 + (tools.len() as f64 - having + 0.5) / (having + 0.5)).ln();
        for ((score, frequency), length) in scores.iter_mut().zip(frequencies).zip(&lengths) {
            *score += rarity * frequency
                / (frequency + SATURATION * (1.0 - LENGTH + LENGTH * length / mean_length));
        }
    }
    // A tool that is asked for by its very name comes first.
    for (score, tool) in scores.iter_mut().zip(tools) {
        if words.of(&tool.name) == asked || words.of(parts(&tool.name).1) == asked {
            *score += 100.0;
        }
    }
    let mut ranked = Vec::from_iter(
        scores
            .into_iter()
            .zip(tools)
            .filter(|(score, _)| *score > 0.0),
    );
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, tool)| tool).collect()
}
