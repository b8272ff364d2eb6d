//! Cuts a package's start-up into steps, so that a snapshot can hold as many of them as possible.
//!
//! A step imports one module. Running the steps in turn has the same effect as importing the main
//! module, which is the last. A library is one step, however many files it has.

use std::collections::{BTreeMap, HashMap};

use witling_protocol::layer::Module;

use crate::graph::is_library;

pub fn steps(modules: &BTreeMap<String, Module>, main: &str) -> Vec<String> {
    let mut walk = Walk {
        modules,
        depths: HashMap::new(),
        steps: Vec::new(),
    };
    walk.visit(main, 0);
    walk.steps
}

/// Deeper modules are left to run with their importers, so that this walk's stack is bounded.
const MAX_DEPTH: usize = 64;

struct Walk<'a> {
    modules: &'a BTreeMap<String, Module>,
    /// For each module that has been met, the depth of the first unfinished module that it reaches.
    depths: HashMap<&'a str, usize>,
    steps: Vec<String>,
}

impl<'a> Walk<'a> {
    /// A module in a cycle is no step of its own, since the cycle must be entered where the author's
    /// imports enter it.
    fn visit(&mut self, name: &'a str, depth: usize) -> usize {
        if let Some(reached) = self.depths.get(name) {
            return *reached;
        }
        let Some(module) = self.modules.get(name) else {
            return usize::MAX;
        };
        if depth == MAX_DEPTH {
            return 0;
        }
        self.depths.insert(name, depth);
        let imports = module
            .imports
            .iter()
            .filter(|import| import.is_static && !is_library(name));
        let targets = imports.filter_map(|import| import.target.as_deref().ok());
        let reached = targets.map(|target| self.visit(target, depth + 1)).min();
        let reached = reached
            .filter(|reached| *reached < depth)
            .unwrap_or(usize::MAX);
        self.depths.insert(name, reached);
        if reached == usize::MAX {
            self.steps.push(name.into());
        }
        reached
    }
}
