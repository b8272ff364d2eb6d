//! Compiles a JSON Schema, and checks values against it within limits.
//!
//! Both the schemas and the values are untrusted, and the validator runs in the host, where no
//! deadline reaches it. So `survey` measures a schema before it is compiled, and `meter` ends a
//! check that looks at a value for too long.

mod meter;
mod survey;

use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, panic, thread};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;
use tokio::sync::Semaphore;
use witling_protocol::Size;

use crate::util::unblock_with;
use meter::{Metered, Stopped, Watched};
pub(crate) use survey::Unusable;
use survey::{MAX_COMPILED_SIZE, MAX_PATTERNS, Survey, VALUE_BYTES};

/// How long a check may hold up the runtime, and how long it may take off it.
const INLINE: Duration = Duration::from_millis(2);
const ALLOWED: Duration = Duration::from_secs(2);
/// A check that is stopped still finishes the subschemas that it has begun. Only a schema that
/// applies no more than this many to one value is checked on the runtime's own thread.
const MAX_APPLIED_INLINE: usize = 100;

/// What the errors of one check may take, by the survey's estimate, until the check is stopped.
const MAX_ERROR_BYTES: usize = 32 << 20;
/// The same for the errors that it could go on to make after that.
const MAX_LATE_ERROR_BYTES: usize = 128 << 20;
const COMPILER_STACK: usize = 256 << 20;

/// A pattern that looks around, or is large, can take far more than linear time.
const SIMPLE_PATTERN_BYTES: usize = 64 << 10;
const MAX_COSTLY_MATCH: Size = Size::kib(4);

/// Bounds the threads that checks take from the runtime.
static SLOW_CHECKS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(16)));

#[derive(Clone)]
pub(crate) struct Checker {
    validator: Arc<Validator<Metered>>,
    has_patterns: bool,
    has_unions: bool,
    most_applied: usize,
    max_string: usize,
    /// The most that one error copies from the schema.
    quoted_bytes: usize,
}

impl Checker {
    /// An error is a JSON Pointer, a colon, and what is wrong there. The validator needs the
    /// value as a tree, whose size the caller must have counted. `grow` counts further
    /// bytes, and says whether there was room for them.
    pub(crate) async fn check(
        &self,
        json: &str,
        mut grow: impl FnMut(usize) -> bool + Send + 'static,
    ) -> Result<(), String> {
        let value: Value = serde_json::from_str(json).map_err(|error| format!(": {error}"))?;
        // An error also copies its path, which can be as long as the value.
        let errors = 1 + MAX_ERROR_BYTES / (self.quoted_bytes + json.len());
        if !self.has_patterns
            && self.most_applied <= MAX_APPLIED_INLINE
            && let Some(result) = self.check_within(INLINE, errors, &value, &mut grow)
        {
            return result;
        }
        let schema = self.clone();
        let result = unblock_with(&SLOW_CHECKS, move || {
            schema.check_within(ALLOWED, errors, &value, &mut grow)
        })
        .await;
        result.unwrap_or_else(|| {
            Err(format!(
                ": checking it takes more than the limit of {} s, of stack, or of \
                 {MAX_COSTLY_MATCH} for a string where patterns are costly",
                ALLOWED.as_secs()
            ))
        })
    }

    /// There is no result if the check passed a limit before it had a verdict.
    fn check_within(
        &self,
        allowed: Duration,
        errors: usize,
        value: &Value,
        grow: &mut impl FnMut(usize) -> bool,
    ) -> Option<Result<(), String>> {
        let too_many = || Err(": it does not fit its schema, in too many ways to list".into());
        // The verdict comes first, so that only a misfit can be stopped for its errors.
        let check = || {
            if self.validator.is_valid(Watched(value)) || meter::is_stopped() {
                return Ok(());
            }
            let late = self.late_error_bytes(value);
            // Only a union collects more than one error.
            let collected = if self.has_unions { MAX_ERROR_BYTES } else { 0 };
            if late > MAX_LATE_ERROR_BYTES || !grow(collected + late) {
                return too_many();
            }
            self.validator
                .validate(Watched(value))
                .map_err(|error| describe(&error))
        };
        match meter::within(allowed, self.max_string, errors, check) {
            Ok(result) => Some(result),
            Err(Stopped::ManyErrors) => Some(too_many()),
            Err(Stopped::Exhausted) => None,
        }
    }

    /// Estimates the errors that a union could still collect after the check is stopped.
    ///
    /// The validator then descends no further, but at each level of the value it finishes the
    /// subschemas that apply there. Each of those can quote itself, and `required` also copies
    /// the path for each name that it quotes.
    fn late_error_bytes(&self, value: &Value) -> usize {
        if !self.has_unions {
            return 0;
        }
        let copies = 1 + survey::longest_path(value) / VALUE_BYTES;
        [survey::depth(value), self.most_applied, copies]
            .into_iter()
            .fold(self.quoted_bytes, usize::saturating_mul)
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
        let mut meant = context
            .iter()
            .filter(|branch| !branch.iter().any(is_another_case));
        if let (Some([first, ..]), None) = (meant.next().map(Vec::as_slice), meant.next()) {
            return describe(first);
        }
        let reasons = context.iter().filter_map(|branch| {
            branch
                .iter()
                .find(|inner| is_another_case(inner))
                .or(branch.first())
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

/// Holds the schemas of one package to the limits on all of them together.
#[derive(Default)]
pub(crate) struct Compiler {
    patterns: usize,
    bytes: usize,
    /// How many parts its plain schemas have.
    pub(super) parts: usize,
}

/// Compiling recurses once for each level of each reference, so it gets a large stack.
pub(crate) fn with_compiler<T: Send>(
    work: impl FnOnce(&mut Compiler) -> T + Send,
) -> io::Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(COMPILER_STACK);
        let thread = builder.spawn_scoped(scope, || work(&mut Compiler::default()))?;
        Ok(thread
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}

impl Compiler {
    pub(crate) fn compile(&mut self, root: &Value) -> Result<Checker, Unusable> {
        let survey = Survey::of(root)?;
        self.patterns += survey.patterns;
        if self.patterns > MAX_PATTERNS {
            return Err(Unusable::ManyPatterns);
        }
        self.bytes += survey.bytes;
        if self.bytes > MAX_COMPILED_SIZE.bytes() {
            return Err(Unusable::TooLarge);
        }
        survey.check_references()?;
        let options = || jsonschema::options_for::<Metered>().offline();
        let simple = PatternOptions::regex().size_limit(SIMPLE_PATTERN_BYTES);
        let costly = PatternOptions::fancy_regex()
            .backtrack_limit(100_000)
            .size_limit(1 << 20);
        let (validator, max_string) = match options().with_pattern_options(simple).build(root) {
            Ok(validator) => (Ok(validator), usize::MAX),
            Err(_) => (
                options().with_pattern_options(costly).build(root),
                MAX_COSTLY_MATCH.bytes(),
            ),
        };
        let validator = validator.map_err(|error| Unusable::Invalid(Box::new(error)))?;
        Ok(Checker {
            validator: Arc::new(validator),
            has_patterns: survey.patterns > 0,
            has_unions: survey.has_unions,
            most_applied: survey.most_applied(),
            max_string,
            quoted_bytes: survey.quoted_bytes,
        })
    }
}
