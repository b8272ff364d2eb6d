//! Refuses input that is cheap to write and ruinous to compile.
//!
//! These limits are checked in one pass over the bytes, so the usual ways to stall a
//! compiler are refused at once, and by name. Each is several times what real compilers
//! emit. They do not bound every input, which takes a compiler in a process of its own.

use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentTypeRef, FunctionBody,
    Operator, Parser, Payload,
};
use witling_protocol::Size;

use crate::Error;

/// The size of the largest module or component that is accepted.
pub const MAX_MODULE_BYTES: usize = 256 << 20;

const MAX_FUNCTIONS: u64 = 250_000;
const MAX_FUNCTION_BYTES: u64 = 4 << 20;
const MAX_FUNCTION_LOCALS: u64 = 30_000;
/// Declaring thousands of locals takes four bytes, so their sum needs a limit.
const MAX_LOCALS: u64 = 10_000_000;
/// Building SSA form can take a slot for each local in each block.
const MAX_LOCALS_BY_BRANCHES: u64 = 200_000_000;
/// A compiler unfolds nested components, which can double at every level.
const MAX_INSTANCES: u64 = 100_000;

/// The checks that take no parsing.
pub(crate) fn check_file(wasm: &[u8]) -> Result<(), Error> {
    if wasm.is_empty() {
        return Err(Error::Empty);
    }
    if !b"\0asm".starts_with(&wasm[..wasm.len().min(4)]) {
        return Err(Error::NotWasm);
    }
    Size::new(MAX_MODULE_BYTES)
        .check("the file is", wasm.len())
        .map_err(|error| Error::TooLarge(error.to_string()))
}

/// Checks every function and instance, in a module or anywhere in a component.
pub(crate) fn check_code(wasm: &[u8]) -> Result<(), Error> {
    let (mut functions, mut locals) = (0, 0);
    let mut instances = Instances::default();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.map_err(Error::invalid)? {
            Payload::CodeSectionStart { count, .. } => {
                functions += u64::from(count);
                check("the file", functions, "functions", MAX_FUNCTIONS)?;
            }
            Payload::CodeSectionEntry(body) => {
                locals += check_function(&body)?;
                check("the file", locals, "locals in all", MAX_LOCALS)?;
            }
            payload => instances.visit(payload)?,
        }
    }
    Ok(())
}

fn check(what: impl std::fmt::Display, count: u64, unit: &str, limit: u64) -> Result<(), Error> {
    if count <= limit {
        return Ok(());
    }
    let message = format!("{what} has {count} {unit}; the limit is {limit}");
    Err(Error::TooLarge(message))
}

/// Returns how many locals the function has.
fn check_function(body: &FunctionBody<'_>) -> Result<u64, Error> {
    let what = format_args!("the function at byte {}", body.range().start);
    let size = body.range().len() as u64;
    check(what, size, "bytes of code", MAX_FUNCTION_BYTES)?;

    let mut locals = 0;
    for group in body.get_locals_reader().map_err(Error::invalid)? {
        locals += u64::from(group.map_err(Error::invalid)?.0);
    }
    check(what, locals, "locals", MAX_FUNCTION_LOCALS)?;

    // A branch takes a byte at least, so few functions need reading.
    if locals * size > MAX_LOCALS_BY_BRANCHES {
        let product = locals * branches(body).map_err(Error::invalid)?;
        let unit = "as the product of its locals and branches";
        check(what, product, unit, MAX_LOCALS_BY_BRANCHES)?;
    }
    Ok(locals)
}

/// Many instructions branch once they are compiled, as `call_indirect` and `ref.test` do,
/// so each counts unless it is known not to.
fn branches(body: &FunctionBody<'_>) -> wasmparser::Result<u64> {
    let (mut count, mut may_catch) = (0, false);
    for item in body.get_operators_reader()?.into_iter_with_offsets() {
        let (operator, offset) = item?;
        count += match operator {
            Operator::BrTable { targets } => targets.len().into(),
            Operator::TryTable { try_table } => {
                may_catch = true;
                try_table.catches.len() as u64
            }
            Operator::Call { .. } => may_catch.into(),
            // These are counted at the `end` that follows.
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => 0,
            Operator::Br { .. } | Operator::Return | Operator::Unreachable | Operator::Nop => 0,
            _ => match body.as_bytes()[offset - body.range().start] {
                // From `drop` to `local.tee`, loads and stores, numbers, and vectors.
                0x1a..=0x22 | 0x28..=0xc4 | 0xfd => 0,
                _ => 1,
            },
        };
    }
    Ok(count)
}

/// An upper bound on how many instances a component unfolds into.
#[derive(Default)]
struct Instances {
    /// The count so far for each module or component that is still open.
    open: Vec<u64>,
    /// The count of the largest that has closed. Whatever is instantiated was
    /// defined earlier, so it has no more than this.
    largest: u64,
}

impl Instances {
    fn visit(&mut self, payload: Payload<'_>) -> Result<(), Error> {
        match payload {
            Payload::Version { .. } => self.open.push(1),
            Payload::End(_) => self.largest = self.largest.max(self.open.pop().unwrap_or(0)),
            Payload::InstanceSection(section) => self.add(section.count().into())?,
            Payload::ComponentInstanceSection(section) => {
                for instance in section {
                    self.add(match instance.map_err(Error::invalid)? {
                        ComponentInstance::Instantiate { .. } => self.largest,
                        ComponentInstance::FromExports(_) => 1,
                    })?;
                }
            }
            // A component that is passed in may be defined later, and so larger.
            Payload::ComponentImportSection(section) => {
                for import in section {
                    if let ComponentTypeRef::Component(_) = import.map_err(Error::invalid)?.ty {
                        return Err(passes_components());
                    }
                }
            }
            Payload::ComponentAliasSection(section) => {
                for alias in section {
                    if let ComponentAlias::InstanceExport {
                        kind: ComponentExternalKind::Component,
                        ..
                    } = alias.map_err(Error::invalid)?
                    {
                        return Err(passes_components());
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, instances: u64) -> Result<(), Error> {
        let Some(count) = self.open.last_mut() else {
            return Ok(());
        };
        *count += instances;
        check("the component", *count, "nested instances", MAX_INSTANCES)
    }
}

fn passes_components() -> Error {
    let message = "the component imports a component definition, so its size has no bound; \
                   compose it with its dependencies embedded";
    Error::TooLarge(message.into())
}
