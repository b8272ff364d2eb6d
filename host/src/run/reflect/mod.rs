//! Offers the functions of a component that knows nothing of witling as tools.
//!
//! Each function's parameters and result are reduced to a `shape`, which is a WIT type that has
//! a form in JSON. From that shape come the tool's `schema`, and the conversions in `decode` and
//! `encode`. Descriptions come from the component's `docs`.

mod decode;
mod docs;
mod encode;
#[cfg(test)]
mod properties;
mod schema;
mod shape;

use std::collections::BTreeMap;

use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Val};
use witling_protocol::Size;

use crate::types::{Answer, Crash, Json, Outcome, Reservation, Tool};
use docs::Docs;
use shape::{Member, Shape, Shaper};

#[derive(Default)]
pub(crate) struct Functions {
    /// With the reason, for one that cannot be offered.
    by_name: BTreeMap<String, Result<Function, String>>,
}

pub(crate) struct Function {
    pub(crate) export: ComponentExportIndex,
    description: String,
    /// A record of the parameters.
    input: Shape,
    output: Option<Shape>,
}

impl Functions {
    /// `wasm` is read for its documentation.
    pub(crate) fn of(component: &Component, wasm: &[u8]) -> Self {
        let (engine, docs) = (component.engine(), Docs::read(wasm));
        let (type_, mut shaper) = (component.component_type(), Shaper::default());
        let mut found = Vec::new();
        for (name, item) in type_.exports(engine) {
            match item.ty {
                ComponentItem::ComponentFunc(func) => found.push((None, name.to_owned(), func)),
                // What componentize-py exports by this name is for its own use.
                ComponentItem::ComponentInstance(instance) if name != "exports" => {
                    for (inner, item) in instance.exports(engine) {
                        match item.ty {
                            ComponentItem::ComponentFunc(func) => {
                                found.push((Some(name), inner.into(), func))
                            }
                            ComponentItem::Type(type_) => {
                                shaper.document(type_, docs.of_type(name, inner))
                            }
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }

        let mut uses = BTreeMap::<_, usize>::new();
        for (interface, name, _) in &found {
            *uses.entry(short_name(*interface, name)).or_default() += 1;
        }
        let functions = found.iter().filter_map(|(interface, name, func)| {
            let parent =
                interface.and_then(|interface| component.get_export_index(None, interface));
            let export = component.get_export_index(parent.as_ref(), name)?;
            let function = Function::new(
                export,
                func,
                shaper.keep(docs.of_function(*interface, name)),
                &mut shaper,
            );
            let tool = match (interface, short_name(*interface, name)) {
                (Some(interface), short) if uses[&short] > 1 => format!("{interface}.{name}"),
                (_, short) => short,
            };
            Some((tool, function))
        });
        let by_name = functions.collect();
        Functions { by_name }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(crate) fn tools(&self) -> Vec<Tool> {
        let offered = self.by_name.iter();
        offered
            .filter_map(|(name, function)| Some(function.as_ref().ok()?.tool(name)))
            .collect()
    }

    /// Names each function that is not offered, with the reason.
    pub(crate) fn omissions(&self) -> impl Iterator<Item = String> {
        let all = self.by_name.iter();
        all.filter_map(|(name, function)| Some(omission(name, function.as_ref().err()?)))
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Function, String> {
        match self.by_name.get(name) {
            Some(function) => function.as_ref().map_err(|why| omission(name, why)),
            None => {
                let offered = self.by_name.iter().filter(|(_, function)| function.is_ok());
                let names: Vec<_> = offered.map(|(name, _)| &**name).take(50).collect();
                Err(format!(
                    "there is no tool named {name}; there are {}",
                    names.join(", ")
                ))
            }
        }
    }
}

fn omission(name: &str, why: &str) -> String {
    format!("{name} is not offered as a tool: {why}")
}

/// `add` of `example:math/ops@1.0.0` is `ops.add`.
fn short_name(interface: Option<&str>, function: &str) -> String {
    match interface {
        Some(interface) => format!("{}.{function}", docs::bare(interface)),
        None => function.into(),
    }
}

impl Function {
    fn new(
        export: ComponentExportIndex,
        func: &ComponentFunc,
        description: String,
        shaper: &mut Shaper<'_>,
    ) -> Result<Self, String> {
        let params = func.params().map(|(name, type_)| {
            let shape = shaper
                .shape(&type_)
                .map_err(|why| format!("its parameter `{name}` {why}"))?;
            Ok(Member::new(name, Some(shape)))
        });
        let input = Shape::Record(params.collect::<Result<_, String>>()?);
        let output = func.results().next().map(|type_| shaper.shape(&type_));
        let output = output
            .transpose()
            .map_err(|why| format!("its result {why}"))?;
        Ok(Function {
            export,
            description,
            input,
            output,
        })
    }

    fn tool(&self, name: &str) -> Tool {
        let value = match &self.output {
            Some(Shape::Result(cases)) => cases[0].shape.as_ref(),
            other => other.as_ref(),
        };
        let mut tool = Tool::new(
            name,
            &self.description,
            schema::of(Some(&self.input)).into(),
        );
        tool.output_schema = Some(schema::of(value).into());
        tool
    }

    /// The parameters, and room for the result. The parameters are counted in `memory`.
    pub(crate) fn prepare(
        &self,
        args: &Json,
        limit: Size,
        memory: &mut Reservation,
    ) -> Result<(Vec<Val>, Vec<Val>), String> {
        let Val::Record(fields) = decode::value(&self.input, args.as_str(), "args", limit, memory)?
        else {
            unreachable!("the input is a record");
        };
        let params = fields.into_iter().map(|(_, value)| value).collect();
        Ok((
            params,
            self.output.iter().map(|_| Val::Bool(false)).collect(),
        ))
    }

    pub(crate) fn answer(&self, results: &[Val], limit: Size) -> Result<Answer, Outcome> {
        let (value, failed) = match results.first() {
            Some(Val::Result(Ok(value))) => (value.as_deref(), false),
            Some(Val::Result(Err(value))) => (value.as_deref(), true),
            other => (other, false),
        };
        let json = encode::json(value, limit.bytes())
            .ok_or_else(|| Crash::output(limit.exceeded_by("the answer is")))?;
        match value {
            _ if !failed => Ok(json.into()),
            None => Err(Outcome::Error(
                "the function failed, and gave no reason".into(),
            )),
            Some(_) => Err(Outcome::Error(
                json.decode().unwrap_or_else(|_| json.into()),
            )),
        }
    }
}
