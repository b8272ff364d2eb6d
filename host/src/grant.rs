//! What a package may do.

use std::sync::Arc;
use std::time::Duration;

use crate::gateway::spelling;
use crate::{Target, limits};

/// What a call may do. A new grant allows 60 seconds, and nothing else.
///
/// Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct Grant(Arc<Rules>);

#[derive(Clone, Debug, Default)]
struct Rules {
    timeout: Option<Duration>,
    tools: Vec<String>,
}

impl Grant {
    /// The grant of a call that is given none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long the call may take, waiting included. A call whose grant
    /// has more than 300 seconds is refused.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.0).timeout = Some(timeout);
        self
    }

    /// Lets the call use the gateway's tools that match `pattern`, in which `*`
    /// stands for any text.
    ///
    /// The pattern is tried on the [`Target`] that a name resolves to, as `tool`
    /// and as `package__tool`, with `.` and `_` alike. So it does not matter how
    /// the guest spelled the name.
    pub fn allow_tools(mut self, pattern: &str) -> Self {
        Arc::make_mut(&mut self.0).tools.push(spelling(pattern));
        self
    }

    pub(crate) fn time_allowed(&self) -> Duration {
        self.0.timeout.unwrap_or(limits::DEFAULT_TIMEOUT)
    }

    pub(crate) fn allows(&self, target: &Target) -> bool {
        let names = [spelling(&target.tool), spelling(&target.to_string())];
        let mut patterns = self.0.tools.iter();
        patterns.any(|pattern| names.iter().any(|name| matches(pattern, name)))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_name() {
        for (pattern, name, expected) in [
            ("a_b", "a_b", true),
            ("a_b", "a_bc", false),
            ("a_*", "a_", true),
            ("a_*", "xa_b", false),
            ("*_get", "a_get", true),
            ("*_get", "a_get_all", false),
            ("a*b*c", "a-b-b-c", true),
            ("ab*ba", "aba", false),
            ("*", "", true),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }

    #[test]
    fn a_pattern_may_name_the_package_or_not() {
        let target = Target::in_package("acme", "billing.charge");
        for pattern in ["billing_*", "billing.charge", "acme__*"] {
            assert!(Grant::new().allow_tools(pattern).allows(&target));
        }
        assert!(!Grant::new().allow_tools("other__*").allows(&target));
        assert!(!Grant::new().allows(&target));
    }
}
