//! What a configuration may have, but probably has by mistake.
//!
//! None of these is an error, because each can be meant, or can be mended without changing the file.

use super::{Config, PackageConfig, Token};
use crate::policy::CredentialSource;
use crate::types::{pattern, spelling};

impl Config {
    /// Its likely mistakes, in words for the operator. [`Grant::warnings`](crate::Grant::warnings) has
    /// those that a grant shows by itself.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, package) in self.packages() {
            let own = self.warnings_of_package(package).into_iter();
            warnings.extend(own.map(|warning| format!("the package {name} {warning}")));
        }
        for (index, token) in self.serve.tokens.iter().enumerate() {
            let own = self
                .warnings_of_token(token, &self.serve.tokens[index + 1..])
                .into_iter();
            warnings.extend(own.map(|warning| format!("{token} {warning}")));
        }
        warnings
    }

    fn warnings_of_package(&self, PackageConfig { grant, .. }: &PackageConfig) -> Vec<String> {
        let mut warnings = Vec::new();
        for credential in &grant.network().credentials {
            let (CredentialSource::Header(_, secret), origin) =
                (&credential.source, &credential.origin)
            else {
                continue;
            };
            if secret.lacks_braces() {
                warnings.push(format!("has a credential for {origin} with {NO_BRACES}"));
            }
            warnings.extend(secret.unset_variables().map(|name| {
                format!("has a credential for {origin} that needs the environment variable {name}, which is not set")
            }));
        }
        for (name, _) in grant
            .variables()
            .iter()
            .filter(|(_, value)| value.contains("${"))
        {
            warnings.push(format!(
                "gets {name} as it is written, since `${{…}}` is not replaced in a package's `env`"
            ));
        }
        for name in self.upstreams().map(|upstream| upstream.name()) {
            if grant
                .tool_patterns()
                .contains(&format!("{}_*", spelling(name)))
            {
                warnings.push(format!(
                    "is granted only the tools whose own names start with {name}_; for all those of the upstream, write \"{name}__*\""
                ));
            }
        }
        warnings
    }

    fn warnings_of_token(&self, token: &Token, later: &[Token]) -> Vec<String> {
        let mut warnings = Vec::new();
        if token.secret.lacks_braces() {
            warnings.push(format!("has {NO_BRACES}"));
        }
        if token.allowance.packages.is_some()
            && token.sessions.is_none()
            && self.serve.tokens.len() > 1
        {
            warnings.push("has no `sessions`, so it reaches the files of every other token; if you mean that, write `sessions = [\"*\"]`".into());
        }
        let upstreams = self.upstreams().map(|upstream| upstream.name());
        let names = Vec::from_iter(self.packages().map(|(name, _)| name).chain(upstreams));
        for text in token.allowance.packages.iter().flatten() {
            if !names.iter().any(|name| pattern::matches(text, name)) {
                warnings.push(format!(
                    "has the pattern {text:?}, which matches no package"
                ));
            }
        }
        for other in later {
            if let Some((ours, theirs)) = overlap(token, other) {
                warnings.push(format!(
                    "shares sessions with {other}, since {ours:?} and {theirs:?} overlap"
                ));
            }
        }
        warnings
    }
}

const NO_BRACES: &str =
    "a `$NAME`, which is taken as it is written; for a variable, write `${NAME}`";

/// Finds two patterns of sessions of which one covers the other. A repeated one, or `*`, must be meant.
fn overlap<'a>(first: &'a Token, second: &'a Token) -> Option<(&'a str, &'a str)> {
    let patterns = |token: &'a Token| {
        token
            .sessions
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|text| *text != "*")
    };
    patterns(first)
        .flat_map(|ours| patterns(second).map(move |theirs| (ours, theirs)))
        .find(|(ours, theirs)| {
            ours != theirs && (pattern::matches(ours, theirs) || pattern::matches(theirs, ours))
        })
}
