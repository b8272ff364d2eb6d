//! A core module, split into its parts for the fuser.

use wasmparser::{
    CompositeInnerType, CustomSectionReader, Data, Element, Export, FuncType, FunctionBody, Global,
    Import, MemoryType, Parser, Payload, RecGroup, Result, Table, TagType, TypeRef,
};

#[derive(Default)]
pub(crate) struct Module<'a> {
    pub(crate) type_groups: Vec<RecGroup>,
    /// By type index; `None` for a struct or an array.
    pub(crate) signatures: Vec<Option<FuncType>>,
    pub(crate) imports: Vec<Import<'a>>,
    /// The type index of every function, imported ones first.
    pub(crate) functions: Vec<u32>,
    pub(crate) tables: Vec<Table<'a>>,
    pub(crate) memories: Vec<MemoryType>,
    pub(crate) tags: Vec<TagType>,
    pub(crate) globals: Vec<Global<'a>>,
    pub(crate) exports: Vec<Export<'a>>,
    pub(crate) start: Option<u32>,
    pub(crate) elements: Vec<Element<'a>>,
    /// Without this section, no instruction can name a data segment.
    pub(crate) has_data_count: bool,
    pub(crate) bodies: Vec<FunctionBody<'a>>,
    pub(crate) data: Vec<Data<'a>>,
    pub(crate) custom: Vec<CustomSectionReader<'a>>,
}

impl<'a> Module<'a> {
    /// Splits a module that is known to be valid.
    pub(crate) fn parse(wasm: &'a [u8]) -> Result<Self> {
        fn all<T>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
            items.into_iter().collect()
        }

        let mut module = Module::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(section) => module.type_groups = all(section)?,
                Payload::ImportSection(section) => {
                    module.imports = all(section.into_imports())?;
                    for import in &module.imports {
                        if let TypeRef::Func(ty) = import.ty {
                            module.functions.push(ty);
                        }
                    }
                }
                Payload::FunctionSection(section) => module.functions.extend(all(section)?),
                Payload::TableSection(section) => module.tables = all(section)?,
                Payload::MemorySection(section) => module.memories = all(section)?,
                Payload::TagSection(section) => module.tags = all(section)?,
                Payload::GlobalSection(section) => module.globals = all(section)?,
                Payload::ExportSection(section) => module.exports = all(section)?,
                Payload::StartSection { func, .. } => module.start = Some(func),
                Payload::ElementSection(section) => module.elements = all(section)?,
                Payload::DataCountSection { .. } => module.has_data_count = true,
                Payload::CodeSectionEntry(body) => module.bodies.push(body),
                Payload::DataSection(section) => module.data = all(section)?,
                Payload::CustomSection(section) => module.custom.push(section),
                _ => {}
            }
        }
        let types = module.type_groups.iter().flat_map(RecGroup::types);
        module.signatures = types
            .map(|ty| match &ty.composite_type.inner {
                CompositeInnerType::Func(signature) => Some(signature.clone()),
                _ => None,
            })
            .collect();
        Ok(module)
    }

    pub(crate) fn export(&self, name: &str) -> Option<&Export<'a>> {
        self.exports.iter().find(|export| export.name == name)
    }

    pub(crate) fn signature(&self, function: u32) -> &FuncType {
        let ty = self.functions[function as usize];
        self.signatures[ty as usize]
            .as_ref()
            .expect("a valid module's functions have function types")
    }

    /// The body of `function`, unless it is imported.
    pub(crate) fn body(&self, function: u32) -> Option<&FunctionBody<'a>> {
        let imported = self.functions.len() - self.bodies.len();
        self.bodies.get((function as usize).checked_sub(imported)?)
    }
}
