//! The fused module while it is being written.

use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, ExportSection,
    FunctionSection, GlobalSection, GlobalType, ImportSection, MemorySection, TableSection,
    TagSection, TypeSection, ValType,
};

use super::Result;
use super::layout::Indices;
use crate::module::Module;

#[derive(Default)]
pub(super) struct Sections {
    pub(super) types: TypeSection,
    /// `types.len()` counts a recursion group as one.
    type_count: u32,
    pub(super) imports: ImportSection,
    pub(super) functions: FunctionSection,
    pub(super) tables: TableSection,
    pub(super) memories: MemorySection,
    pub(super) tags: TagSection,
    pub(super) globals: GlobalSection,
    pub(super) exports: ExportSection,
    pub(super) elements: ElementSection,
    pub(super) code: CodeSection,
    pub(super) data: DataSection,
}

impl Sections {
    /// Adds the parts of `module` that need nothing but new indices.
    pub(super) fn add_items(&mut self, module: &Module<'_>, indices: &mut impl Indices) -> Result {
        for group in &module.type_groups {
            indices.parse_recursive_type_group(self.types.ty(), group.clone())?;
        }
        self.type_count += module.signatures.len() as u32;
        for table in &module.tables {
            indices.parse_table(&mut self.tables, table.clone())?;
        }
        for &memory in &module.memories {
            self.memories.memory(indices.memory_type(memory)?);
        }
        for &tag in &module.tags {
            self.tags.tag(indices.tag_type(tag)?);
        }
        for global in &module.globals {
            indices.parse_global(&mut self.globals, global.clone())?;
        }
        for element in &module.elements {
            indices.parse_element(&mut self.elements, element.clone())?;
        }
        Ok(())
    }

    pub(super) fn add_type(
        &mut self,
        params: impl Into<Vec<ValType>>,
        results: impl Into<Vec<ValType>>,
    ) -> u32 {
        self.types.ty().function(params.into(), results.into());
        self.type_count += 1;
        self.type_count - 1
    }

    /// Adds a mutable `i32` global.
    pub(super) fn add_variable(&mut self, value: i32) {
        let ty = GlobalType {
            val_type: ValType::I32,
            mutable: true,
            shared: false,
        };
        self.globals.global(ty, &ConstExpr::i32_const(value));
    }

    pub(super) fn finish(self) -> wasm_encoder::Module {
        let count = self.data.len();
        let mut module = wasm_encoder::Module::new();
        module
            .section(&self.types)
            .section(&self.imports)
            .section(&self.functions)
            .section(&self.tables)
            .section(&self.memories)
            .section(&self.tags)
            .section(&self.globals)
            .section(&self.exports)
            .section(&self.elements)
            .section(&DataCountSection { count })
            .section(&self.code)
            .section(&self.data);
        module
    }
}
