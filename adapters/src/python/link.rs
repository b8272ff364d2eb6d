//! Joins the core modules of componentize-py's component into one.
//!
//! Those modules are shared libraries. One defines the memory, the table, and a global for each
//! address that another needs. This follows the component's own instantiations to see what each
//! import stands for. Every global but the stack pointer is then a known number, and is replaced
//! by it. Imports from WASI stay imports.
//!
//! The input is the pinned tool's own output, so whatever is unexpected in it is simply an error.

use std::collections::HashMap;
use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, EntityType, Function, FunctionSection, ImportSection,
    Instruction, TableSection, TypeSection,
};
use wasmparser::{
    CanonicalFunction, ComponentAlias, ElementKind, ExternalKind, FunctionBody, Instance, Operator,
    Parser, Payload, TypeRef,
};

use crate::Error;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The bytes of stack that a function takes if it checks for deep recursion.
const LEAST_FRAME: i32 = 128;

/// The global that has the number of pages in use, when one instance serves many calls.
pub(super) const PAGES: u32 = 1;

/// What a function or a global of the component has become.
#[derive(Clone, Copy)]
enum Item {
    Function(u32),
    Constant(i32),
    StackPointer,
    /// The memory, the table, or something that only served to wire the modules up.
    Other,
}

type Exports<'a> = HashMap<&'a str, Item>;

/// The one module, but for its memory and its exports.
#[derive(Default)]
pub(super) struct Linked<'a> {
    pub(super) types: TypeSection,
    pub(super) imports: ImportSection,
    pub(super) functions: FunctionSection,
    pub(super) tables: TableSection,
    pub(super) elements: ElementSection,
    pub(super) code: CodeSection,
    /// The functions that the modules export. The last module to have a name gives it.
    pub(super) exports: Vec<(&'a str, u32)>,
    /// The index of each function that is imported from an interface.
    imported: HashMap<(&'a str, &'a str), u32>,
    grow: Option<u32>,
}

fn payloads(wasm: &[u8]) -> impl Iterator<Item = wasmparser::Result<Payload<'_>>> {
    Parser::new(0).parse_all(wasm)
}

/// The component's own sections, without the insides of its modules and its components.
fn top_level(component: &[u8]) -> Result<Vec<Payload<'_>>> {
    let mut depth = 0;
    let mut found = Vec::new();
    for payload in payloads(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            payload if depth == 1 => found.push(payload),
            _ => {}
        }
    }
    Ok(found)
}

fn modules(component: &[u8]) -> Result<Vec<&[u8]>> {
    let modules = top_level(component)?
        .into_iter()
        .filter_map(|payload| match payload {
            Payload::ModuleSection {
                unchecked_range, ..
            } => component.get(unchecked_range),
            _ => None,
        });
    Ok(modules.collect())
}

fn has_memory(module: &[u8]) -> bool {
    payloads(module).any(|payload| matches!(payload, Ok(Payload::MemorySection(_))))
}

pub(super) fn module_with_memory(component: &[u8]) -> std::result::Result<&[u8], Error> {
    let found = modules(component)
        .map_err(Error::encode)?
        .into_iter()
        .find(|module| has_memory(module));
    found.ok_or_else(|| Error::encode("the interpreter has no memory"))
}

fn imports(module: &[u8]) -> Result<Vec<wasmparser::Import<'_>>> {
    for payload in payloads(module) {
        if let Payload::ImportSection(section) = payload? {
            return Ok(section.into_imports().collect::<wasmparser::Result<_>>()?);
        }
    }
    Ok(Vec::new())
}

/// The others adapt preview 1, which nothing uses at run time, or wire up the imports.
fn is_part(module: &[u8]) -> Result<bool> {
    let is_library = payloads(module)
        .any(|it| matches!(it, Ok(Payload::CustomSection(it)) if it.name() == "dylink.0"));
    let fills_table = imports(module)?
        .iter()
        .any(|import| import.name == "__indirect_function_table");
    Ok(is_library || fills_table || has_memory(module))
}

impl<'a> Linked<'a> {
    /// `interfaces` are the component's imports, whose versions may be newer than its modules name.
    /// The module `is_reused` if one instance of it will serve many calls.
    pub(super) fn new(
        component: &'a [u8],
        interfaces: &[String],
        is_reused: bool,
    ) -> std::result::Result<Self, Error> {
        let mut linked = Linked::default();
        linked
            .link(component, interfaces, is_reused)
            .map_err(Error::encode)?;
        Ok(linked)
    }

    pub(super) fn next_function(&self) -> u32 {
        self.imports.len() + self.functions.len()
    }

    fn link(&mut self, component: &'a [u8], interfaces: &[String], is_reused: bool) -> Result<()> {
        let modules = modules(component)?;
        // Imports are numbered before any function, so they must all be found first.
        let mut type_bases = Vec::new();
        for module in &modules {
            type_bases.push(
                is_part(module)?
                    .then(|| self.add_types_and_imports(module, interfaces))
                    .transpose()?,
            );
        }

        self.grow = is_reused.then(|| self.add_grow());

        let mut spaces = HashMap::<_, Vec<Item>>::new();
        let mut instances = Vec::<Exports<'a>>::new();
        for payload in top_level(component)? {
            match payload {
                Payload::ComponentAliasSection(aliases) => {
                    for alias in aliases {
                        if let ComponentAlias::CoreInstanceExport {
                            kind,
                            instance_index,
                            name,
                        } = alias?
                        {
                            let item = instances[instance_index as usize].get(name);
                            spaces
                                .entry(kind as u8)
                                .or_default()
                                .push(*item.unwrap_or(&Item::Other));
                        }
                    }
                }
                Payload::ComponentCanonicalSection(functions) => {
                    for function in functions {
                        if !matches!(function?, CanonicalFunction::Lift { .. }) {
                            spaces
                                .entry(ExternalKind::Func as u8)
                                .or_default()
                                .push(Item::Other);
                        }
                    }
                }
                Payload::InstanceSection(section) => {
                    for instance in section {
                        instances.push(match instance? {
                            Instance::FromExports(exports) => exports
                                .iter()
                                .map(|it| (it.name, spaces[&(it.kind as u8)][it.index as usize]))
                                .collect(),
                            Instance::Instantiate { module_index, args } => {
                                let args = args
                                    .iter()
                                    .map(|arg| (arg.name, &instances[arg.index as usize]));
                                match type_bases[module_index as usize] {
                                    Some(base) => self.add(
                                        modules[module_index as usize],
                                        base,
                                        &args.collect(),
                                    )?,
                                    None => Exports::new(),
                                }
                            }
                        });
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives the index that the module's first type now has.
    fn add_types_and_imports(&mut self, module: &'a [u8], interfaces: &[String]) -> Result<u32> {
        let base = self.types.len();
        for payload in payloads(module) {
            if let Payload::TypeSection(types) = payload? {
                RoundtripReencoder.parse_type_section(&mut self.types, types)?;
            }
        }
        let unversioned = |name: &'_ str| name.split('@').next().map(String::from);
        for import in imports(module)? {
            let interface = interfaces
                .iter()
                .find(|name| unversioned(name) == unversioned(import.module));
            if let (Some(interface), TypeRef::Func(type_)) = (interface, import.ty) {
                self.imported
                    .entry((import.module, import.name))
                    .or_insert_with(|| {
                        self.imports.import(
                            interface,
                            import.name,
                            EntityType::Function(base + type_),
                        );
                        self.imports.len() - 1
                    });
            }
        }
        Ok(base)
    }

    fn add(
        &mut self,
        module: &'a [u8],
        type_base: u32,
        args: &HashMap<&str, &Exports<'a>>,
    ) -> Result<Exports<'a>> {
        let mut part = Part {
            grow: self.grow,
            type_base,
            functions: Vec::new(),
            globals: Vec::new(),
        };
        for import in imports(module)? {
            let given = args
                .get(import.module)
                .and_then(|exports| exports.get(import.name));
            match (
                import.ty,
                self.imported.get(&(import.module, import.name)),
                given,
            ) {
                (TypeRef::Func(_), Some(&index), _)
                | (TypeRef::Func(_), _, Some(&Item::Function(index))) => part.functions.push(index),
                (TypeRef::Func(type_), ..) => {
                    part.functions.push(self.next_function());
                    self.functions.function(type_base + type_);
                    let mut body = Function::new([]);
                    body.instructions().unreachable().end();
                    self.code.function(&body);
                }
                (TypeRef::Global(_), _, given) => part.globals.push(*given.unwrap_or(&Item::Other)),
                _ => {}
            }
        }

        let mut exports = Exports::new();
        for payload in payloads(module) {
            match payload? {
                Payload::FunctionSection(types) => {
                    for type_ in types {
                        part.functions.push(self.next_function());
                        self.functions.function(type_base + type_?);
                    }
                }
                Payload::TableSection(tables) => {
                    part.parse_table_section(&mut self.tables, tables)?
                }
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        part.globals
                            .push(Item::Constant(part.evaluate(&global?.init_expr)?));
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        let wasmparser::Export { name, kind, index } = export?;
                        let item = match kind {
                            ExternalKind::Func => {
                                self.exports.push((name, part.functions[index as usize]));
                                Item::Function(part.functions[index as usize])
                            }
                            ExternalKind::Global if name == "__stack_pointer" => Item::StackPointer,
                            ExternalKind::Global => part.globals[index as usize],
                            _ => Item::Other,
                        };
                        exports.insert(name, item);
                    }
                }
                Payload::ElementSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        if let ElementKind::Active { offset_expr, .. } = &segment.kind {
                            let offset = ConstExpr::i32_const(part.evaluate(offset_expr)?);
                            self.elements
                                .active(None, &offset, part.element_items(segment.items)?);
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    part.parse_function_body(&mut self.code, body)?
                }
                Payload::StartSection { .. } => {
                    return Err("a module of the interpreter has not been started".into());
                }
                _ => {}
            }
        }
        Ok(exports)
    }
}

/// Renumbers one module.
struct Part {
    grow: Option<u32>,
    type_base: u32,
    functions: Vec<u32>,
    globals: Vec<Item>,
}

impl Part {
    fn evaluate(&self, expression: &wasmparser::ConstExpr<'_>) -> Result<i32> {
        let mut sum = 0_i32;
        for operator in expression.get_operators_reader() {
            sum = sum.wrapping_add(match operator? {
                Operator::I32Const { value } => value,
                Operator::GlobalGet { global_index }
                    if let Item::Constant(value) = self.globals[global_index as usize] =>
                {
                    value
                }
                Operator::I32Add | Operator::End => 0,
                other => return Err(format!("{other:?} is no part of an address").into()),
            });
        }
        Ok(sum)
    }
}

impl Reencode for Part {
    type Error = Infallible;

    fn type_index(&mut self, type_: u32) -> std::result::Result<u32, reencode::Error> {
        Ok(self.type_base + type_)
    }

    fn function_index(&mut self, function: u32) -> std::result::Result<u32, reencode::Error> {
        Ok(self.functions[function as usize])
    }

    /// CPython tells how deep it has recursed from the stack in its memory, but it is the engine's own
    /// stack that runs out. The functions that look often take none of the first, and so are made to.
    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody<'_>,
    ) -> std::result::Result<(), reencode::Error> {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        let operators = body.get_operators_reader()?.into_iter();
        let instructions = operators.map(|operator| self.instruction(operator?));
        let instructions = instructions.collect::<std::result::Result<Vec<_>, _>>()?;
        let restores_stack = instructions
            .iter()
            .any(|it| matches!(it, Instruction::GlobalSet(_)));
        let mut rest = &instructions[..];
        if let [
            Instruction::GlobalGet(0),
            Instruction::LocalSet(_) | Instruction::LocalTee(_),
            ..,
        ] = rest
            && restores_stack
        {
            function
                .instructions()
                .global_get(0)
                .global_get(0)
                .i32_const(LEAST_FRAME)
                .i32_sub()
                .global_set(0);
            rest = &rest[1..];
        }
        rest.iter()
            .for_each(|instruction| _ = function.instruction(instruction));
        code.function(&function);
        Ok(())
    }

    fn instruction<'a>(
        &mut self,
        operator: Operator<'a>,
    ) -> std::result::Result<Instruction<'a>, reencode::Error> {
        Ok(match operator {
            Operator::GlobalGet { global_index } => match self.globals[global_index as usize] {
                Item::Constant(value) => Instruction::I32Const(value),
                Item::StackPointer => Instruction::GlobalGet(0),
                _ => Instruction::Unreachable,
            },
            // The others were set while the libraries were first linked, and never are again.
            Operator::GlobalSet { global_index } => match self.globals[global_index as usize] {
                Item::StackPointer => Instruction::GlobalSet(0),
                _ => Instruction::Unreachable,
            },
            Operator::MemorySize { .. } if self.grow.is_some() => Instruction::GlobalGet(PAGES),
            Operator::MemoryGrow { .. } if let Some(grow) = self.grow => Instruction::Call(grow),
            other => reencode::utils::instruction(self, other)?,
        })
    }
}
