//! Tools' names. Only this file knows how a package's name is joined to a tool's.

use std::fmt;

const SEPARATOR: &str = "__";

/// The tool that a name stands for. It is displayed as `package__tool`, or as
/// `tool` if there is no package.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolTarget {
    /// The package that has the tool, if the gateway has packages.
    pub package: Option<String>,
    /// The name that it has there.
    pub tool: String,
}

impl ToolTarget {
    /// A tool of the gateway's own.
    pub fn new(tool: impl Into<String>) -> Self {
        ToolTarget {
            package: None,
            tool: tool.into(),
        }
    }

    /// A tool of `package`.
    pub fn in_package(package: impl Into<String>, tool: impl Into<String>) -> Self {
        ToolTarget {
            package: Some(package.into()),
            tool: tool.into(),
        }
    }

    /// Every way to read `name` as `package__tool`, with the shortest package first. There
    /// can be several, because the name of a package or a tool may itself contain `__`.
    ///
    /// ```
    /// use witling::ToolTarget;
    ///
    /// let readings: Vec<_> = ToolTarget::readings("a__b__c").collect();
    /// assert_eq!(readings, [("a", "b__c"), ("a__b", "c")]);
    /// assert_eq!(ToolTarget::readings("plain").next(), None);
    /// ```
    pub fn readings(name: &str) -> impl Iterator<Item = (&str, &str)> {
        // Searching for the whole separator would miss the second reading of `a___b`.
        name.match_indices('_').filter_map(|(at, _)| {
            let (package, rest) = name.split_at(at);
            Some((package, rest.strip_prefix(SEPARATOR)?))
        })
    }
}

impl fmt::Display for ToolTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.package {
            Some(package) => write!(f, "{package}{SEPARATOR}{}", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}

/// The gateway's spelling of a name: `namespace.name` is `namespace_name`.
pub(crate) fn spelling(name: &str) -> String {
    name.replace('.', "_")
}
