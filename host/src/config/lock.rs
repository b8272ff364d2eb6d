//! Ties the tags of a configuration to the `witling.lock` beside it.

use super::Config;
use crate::api::Package;
use crate::load::Source;
use crate::registry::lock;
use crate::types::Error;

impl Config {
    pub(super) fn with_lock(mut self) -> Result<Self, Error> {
        if self.tags().next().is_some() {
            let tags = lock::read(&self.lock_path).map_err(Error::io(&self.lock_path))?;
            for package in self.packages.values_mut() {
                package.source = package
                    .source
                    .clone()
                    .locked_by(self.lock_path.clone(), &tags);
            }
        }
        Ok(self)
    }

    /// Holds a source from outside the file to the file's `revoked`, and to the lock if that has its
    /// tag. This blocks.
    ///
    /// # Errors
    ///
    /// Fails if the lock cannot be read.
    pub fn govern(&self, source: Source) -> Result<Source, Error> {
        let source = source.revoking(self.revoked.clone());
        if source.locked_digest().is_none() {
            return Ok(source);
        }
        let tags = lock::read(&self.lock_path).map_err(Error::io(&self.lock_path))?;
        Ok(if tags.contains_key(&source.to_string()) {
            source.locked_by(self.lock_path.clone(), &tags)
        } else {
            source
        })
    }

    /// The name of each package whose source is a tag, with the digest that `witling.lock` has for
    /// that. Loading a package adds a tag that the lock lacks.
    pub fn tags(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.packages()
            .filter_map(|(name, package)| Some((name, package.source.locked_digest()?)))
    }

    /// Checks that `witling.lock` has every tag.
    ///
    /// # Errors
    ///
    /// Fails at the first tag that it lacks.
    pub fn check_locked(&self) -> Result<(), Error> {
        let Some((name, _)) = self.tags().find(|(_, digest)| digest.is_none()) else {
            return Ok(());
        };
        let state = if self.lock_path.exists() {
            "is out of date, and lacks this tag"
        } else {
            "is missing"
        };
        Err(self.packages[name].source.refuse(format!(
            "{} {state}; run `witling update {name}`",
            self.lock_path.display()
        )))
    }

    /// Records in `witling.lock` that the tag of each named package stands for the version that has
    /// been loaded. A package with no tag is passed over. This blocks.
    ///
    /// # Errors
    ///
    /// Fails if the lock cannot be read or written.
    pub fn lock(&self, packages: &[(&str, &Package)]) -> Result<(), Error> {
        let entry = |(name, package): &(&str, &Package)| {
            let source = &self.package(name)?.source;
            source.locked_digest().and(Some((
                source.to_string(),
                package.manifest_digest()?.to_owned(),
            )))
        };
        let entries = Vec::from_iter(packages.iter().filter_map(entry));
        if entries.is_empty() {
            return Ok(());
        }
        lock::change(&self.lock_path, |tags| tags.extend(entries))
            .map_err(Error::io(&self.lock_path))
    }
}
