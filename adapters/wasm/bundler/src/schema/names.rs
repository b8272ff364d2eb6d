//! Follows a name through imports and exports, within the author's own files.

use std::collections::HashSet;

use oxc::ast::ast::TSTypeName;

use super::Describer;
use super::scope::{Export, File, Foreign, Item};

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Items(&'a File<'a>, &'a [Item<'a>]),
    Module(&'a File<'a>),
}

/// The exports that a search has been through. Modules may export each other in a circle.
type Seen<'a> = HashSet<(&'a str, &'a str)>;

impl<'a> Describer<'a, '_> {
    pub(super) fn lookup(&mut self, file: &'a File<'a>, name: &'a str) -> Option<Meaning<'a>> {
        self.local(file, name, &mut Seen::new())
    }

    pub(super) fn lookup_export(
        &mut self,
        file: &'a File<'a>,
        name: &'a str,
    ) -> Option<Meaning<'a>> {
        self.export(file, name, &mut Seen::new())
    }

    pub(super) fn lookup_qualified(
        &mut self,
        file: &'a File<'a>,
        name: &'a TSTypeName<'a>,
    ) -> Option<Meaning<'a>> {
        match name {
            TSTypeName::IdentifierReference(id) => self.lookup(file, id.name.as_str()),
            TSTypeName::QualifiedName(name) => match self.lookup_qualified(file, &name.left)? {
                Meaning::Module(module) => self.lookup_export(module, name.right.name.as_str()),
                Meaning::Items(..) => None,
            },
            TSTypeName::ThisExpression(_) => None,
        }
    }

    /// The names that `file` exports, with those of the files that it exports whole.
    pub(super) fn exported_names(&mut self, file: &'a File<'a>) -> Vec<&'a str> {
        let mut files = vec![file];
        let mut names = Vec::new();
        let mut next = 0;
        while let Some(&file) = files.get(next) {
            next += 1;
            names.extend(file.exported.iter().map(|(name, _)| *name));
            for specifier in &file.stars {
                let module = self.module(file, specifier);
                let module =
                    module.filter(|module| files.iter().all(|known| known.name != module.name));
                files.extend(module);
            }
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));
        names
    }

    pub(super) fn module(&mut self, from: &'a File<'a>, specifier: &str) -> Option<&'a File<'a>> {
        let name = self.graph.own_file(&from.name, specifier)?;
        Some(self.file(&name))
    }

    fn local(
        &mut self,
        file: &'a File<'a>,
        name: &'a str,
        seen: &mut Seen<'a>,
    ) -> Option<Meaning<'a>> {
        match file.declared.get(name) {
            Some(items) => Some(Meaning::Items(file, items)),
            None => self.foreign(file, *file.imported.get(name)?, seen),
        }
    }

    fn foreign(
        &mut self,
        from: &'a File<'a>,
        Foreign(specifier, name): Foreign<'a>,
        seen: &mut Seen<'a>,
    ) -> Option<Meaning<'a>> {
        let module = self.module(from, specifier)?;
        name.map_or(Some(Meaning::Module(module)), |name| {
            self.export(module, name, seen)
        })
    }

    fn export(
        &mut self,
        file: &'a File<'a>,
        name: &'a str,
        seen: &mut Seen<'a>,
    ) -> Option<Meaning<'a>> {
        if !seen.insert((&file.name, name)) {
            return None;
        }
        match file.exported.iter().find(|(exported, _)| *exported == name) {
            Some((_, Export::Local(local))) => self.local(file, local, seen),
            Some((_, Export::Foreign(foreign))) => self.foreign(file, *foreign, seen),
            None => file
                .stars
                .iter()
                .find_map(|star| self.foreign(file, Foreign(star, Some(name)), seen)),
        }
    }
}
