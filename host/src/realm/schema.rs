//! JSON Schema, for schemas and values that are both untrusted.
//!
//! The validator runs in the host, where no deadline reaches it. `meter` stops one
//! that keeps looking at a value, and `survey` bounds what it can do without
//! looking.

use std::sync::Arc;
use std::time::Duration;
use std::{panic, thread};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

use super::meter::{self, Metered, Stopped, Watched};
use super::survey::Survey;
use crate::Json;
use crate::threads::unblock;

/// How long a check may hold up the runtime, and how long it may take off it.
const INLINE: Duration = Duration::from_millis(2);
const ALLOWED: Duration = Duration::from_secs(2);

/// Over all that references lead to, since compiling may go through each in turn.
const MAX_REFERRED_DEPTH: usize = 2000;
const MAX_PATTERNS: usize = 1000;
/// What a manifest's schemas may come to, by the survey's estimate.
const MAX_COMPILED_BYTES: usize = 128 << 20;
/// The same for the errors of one check.
const MAX_ERROR_BYTES: usize = 32 << 20;
const COMPILER_STACK: usize = 256 << 20;

/// A pattern that looks around, or is large, can take far more than linear time.
const SIMPLE_PATTERN_BYTES: usize = 64 << 10;
const MAX_COSTLY_MATCH: usize = 4 << 10;

#[derive(Clone)]
pub(super) struct Schema {
    validator: Arc<Validator<Metered>>,
    has_patterns: bool,
    max_string: usize,
    /// The most that an error copies from it.
    quoted_bytes: usize,
}

impl Schema {
    /// An error is a JSON Pointer, a colon, and what is wrong there.
    pub(super) async fn check(&self, json: &Json) -> Result<(), String> {
        let value: Value =
            serde_json::from_str(json.as_str()).map_err(|error| format!(": {error}"))?;
        // An error also copies its path, which can be as long as the value.
        let errors = 1 + MAX_ERROR_BYTES / (self.quoted_bytes + json.as_str().len());
        if !self.has_patterns
            && let Some(result) = self.check_within(INLINE, errors, &value)
        {
            return result;
        }
        let schema = self.clone();
        let result = unblock(move || schema.check_within(ALLOWED, errors, &value)).await;
        let limits =
            "the limit of 2 s, of stack, or of 4 KiB for a string where patterns are costly";
        result.unwrap_or_else(|| Err(format!(": checking it takes more than {limits}")))
    }

    fn check_within(
        &self,
        allowed: Duration,
        errors: usize,
        value: &Value,
    ) -> Option<Result<(), String>> {
        // The verdict comes first, so that only a misfit can be stopped for its errors.
        let check = || match self.validator.is_valid(Watched(value)) {
            true => Ok(()),
            false => self.validator.validate(Watched(value)).map_err(|error| describe(&error)),
        };
        match meter::within(allowed, self.max_string, errors, check) {
            Ok(result) => Some(result),
            Err(Stopped::ManyErrors) => {
                Some(Err(": it does not fit its schema, in too many ways to list".into()))
            }
            Err(Stopped::Exhausted) => None,
        }
    }
}

/// Of a union, it tells what is wrong with the branch that was probably meant.
fn describe(error: &ValidationError<'_>) -> String {
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind() {
        let is_another_case = |inner: &ValidationError<'_>| match inner.kind() {
            Kind::Constant { .. } | Kind::Enum { .. } => true,
            _ => {
                matches!(inner.kind(), Kind::Type { .. })
                    && inner.instance_path() == error.instance_path()
            }
        };
        let mut meant = context.iter().filter(|branch| !branch.iter().any(is_another_case));
        if let (Some([first, ..]), None) = (meant.next().map(Vec::as_slice), meant.next()) {
            return describe(first);
        }
        let reasons = context.iter().filter_map(|branch| {
            branch.iter().find(|inner| is_another_case(inner)).or(branch.first())
        });
        let reasons: Vec<_> = reasons.take(5).map(reason).collect();
        return format!(
            "{:.300}: it fits none of its choices: {}",
            error.instance_path().as_str(),
            reasons.join("; ")
        );
    }
    format!("{:.300}: {}", error.instance_path().as_str(), reason(error))
}

fn reason(error: &ValidationError<'_>) -> String {
    let whole = Some(error.to_string()).filter(|text| text.len() < 300);
    whole.unwrap_or_else(|| format!("{:.300}", error.masked().to_string()))
}

#[derive(Default)]
pub(super) struct Compiler {
    patterns: usize,
    bytes: usize,
}

/// Compiling recurses once for each level of each reference, so it gets a large stack.
pub(super) fn with_compiler<T: Send>(
    work: impl FnOnce(&mut Compiler) -> Result<T, String> + Send,
) -> Result<T, String> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(COMPILER_STACK);
        let thread = builder.spawn_scoped(scope, || work(&mut Compiler::default()));
        thread
            .map_err(|error| error.to_string())?
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

impl Compiler {
    pub(super) fn compile(&mut self, schema: &Json) -> Result<Schema, String> {
        let root: &Value =
            &serde_json::from_str(schema.as_str()).map_err(|error| error.to_string())?;
        let survey = Survey::of(root)?;
        self.patterns += survey.patterns;
        if self.patterns > MAX_PATTERNS {
            return Err("the manifest has more than the limit of 1,000 patterns".into());
        }
        self.bytes += survey.bytes;
        if self.bytes > MAX_COMPILED_BYTES {
            return Err("the manifest's schemas would compile to more than 128 MiB".into());
        }
        if survey.referred.values().sum::<usize>() > MAX_REFERRED_DEPTH {
            return Err("its references lead to more than the limit of 2,000 levels".into());
        }
        if survey.has_inner_id() && !survey.referred.is_empty() {
            return Err(
                "it has references, and an inner $id that would change what they mean".into()
            );
        }
        let options = || jsonschema::options_for::<Metered>().offline();
        let simple = PatternOptions::regex().size_limit(SIMPLE_PATTERN_BYTES);
        let costly = PatternOptions::fancy_regex().backtrack_limit(100_000).size_limit(1 << 20);
        let (validator, max_string) = match options().with_pattern_options(simple).build(root) {
            Ok(validator) => (Ok(validator), usize::MAX),
            Err(_) => (options().with_pattern_options(costly).build(root), MAX_COSTLY_MATCH),
        };
        let validator =
            validator.map_err(|error| format!("at #{}: {error}", error.instance_path()))?;
        Ok(Schema {
            validator: Arc::new(validator),
            has_patterns: survey.patterns > 0,
            max_string,
            quoted_bytes: survey.quoted_bytes,
        })
    }
}
