//! Finds what each `$ref` of a schema leads to, by pointer, `$id` or `$anchor`. Nothing is fetched.

use std::collections::HashMap;
use std::ptr;
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::{Holds, holds, list};

/// Each address keeps a copy of the `$id` around it.
const MAX_ADDRESS: usize = 512;

#[derive(Default)]
pub(crate) struct References<'a> {
    /// By their addresses. One with a fragment is an anchor.
    resources: HashMap<Url, &'a Value>,
    /// The address that each `$ref` stands for, by the schema that has it.
    addresses: HashMap<*const Value, Url>,
    /// Each schema that has a `$ref`.
    referrers: Vec<&'a Value>,
    /// Draft 4 has `id` for `$id`.
    id: &'static str,
}

impl<'a> References<'a> {
    pub(crate) fn new(root: &'a Value) -> Self {
        let is_draft_4 = root["$schema"]
            .as_str()
            .is_some_and(|uri| uri.contains("draft-04"));
        let base = Url::parse("schema://local/").expect("it is a URL");
        let mut references = References {
            resources: HashMap::from([(base.clone(), root)]),
            id: if is_draft_4 { "id" } else { "$id" },
            ..References::default()
        };
        references.index(root, base.into());
        references
    }

    pub(super) fn target(&self, schema: &Value) -> Option<&'a Value> {
        let mut address = self.addresses.get(&ptr::from_ref(schema))?.clone();
        let fragment = percent_decode_str(address.fragment().unwrap_or_default());
        let fragment = fragment.decode_utf8_lossy().into_owned();
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.resources.get(&address).copied();
        }
        address.set_fragment(None);
        self.resources.get(&address)?.pointer(&fragment)
    }

    /// The first `$ref` that leads nowhere.
    #[cfg(feature = "serve")]
    pub(crate) fn broken(&self) -> Option<&'a str> {
        let mut referrers = self.referrers.iter();
        referrers.find(|schema| self.target(schema).is_none())?["$ref"].as_str()
    }

    /// A pointer may lead into any keyword, so all but those that hold plain values are searched.
    /// The parser has limited the depth.
    fn index(&mut self, schema: &'a Value, mut base: Rc<Url>) {
        let join = |base: &Url, text: &str| {
            base.join(text)
                .ok()
                .filter(|url| url.as_str().len() <= MAX_ADDRESS)
        };
        if let Some(mut id) = schema[self.id].as_str().and_then(|id| join(&base, id)) {
            if id.fragment().is_none_or(str::is_empty) {
                id.set_fragment(None);
                base = id.clone().into();
            }
            self.resources.entry(id).or_insert(schema);
        }
        for anchor in ["$anchor", "$dynamicAnchor"] {
            let address = schema[anchor]
                .as_str()
                .and_then(|name| join(&base, &format!("#{name}")));
            self.resources
                .extend(address.map(|address| (address, schema)));
        }
        if let Some(reference) = schema["$ref"].as_str() {
            self.referrers.push(schema);
            let address = join(&base, reference);
            self.addresses
                .extend(address.map(|address| (ptr::from_ref(schema), address)));
        }
        for item in list(schema) {
            self.index(item, base.clone());
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let has_names = holds(keyword) == Some(Holds::Named)
                || ["$defs", "definitions"].contains(&&**keyword);
            match value {
                _ if ["const", "default", "enum", "examples"].contains(&&**keyword) => {}
                Value::Object(named) if has_names => {
                    named
                        .values()
                        .for_each(|schema| self.index(schema, base.clone()));
                }
                _ => self.index(value, base.clone()),
            }
        }
    }
}
