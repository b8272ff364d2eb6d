//! Appends each function's plan and export to the prebuilt converter.

use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, Function, FunctionSection,
    MemArg, MemoryType, TypeSection, ValType,
};
use wasmparser::Parser;
use wit_parser::abi::{AbiVariant, WasmType};

use super::Bindings;
use crate::Error;
use crate::module::Module;

const CONVERTER: &[u8] = include_bytes!("../../prebuilt/converter.wasm");
const PAGE: u64 = 64 << 10;

type Result<T = ()> = std::result::Result<T, reencode::Error>;

struct Stub {
    export: String,
    params: Vec<ValType>,
    /// Whether the parameters are the input, and not its address.
    is_flat: bool,
    /// Its start and its length.
    plan: (i32, i32),
}

/// The stubs follow the module's own functions, and one post-return follows them.
struct Appender<'a> {
    module: Module<'a>,
    stubs: Vec<Stub>,
    /// They go where the module's own memory ends.
    plans: Vec<u8>,
}

pub(super) fn converter(bindings: &Bindings) -> std::result::Result<Vec<u8>, Error> {
    let module = Module::parse(CONVERTER).map_err(Error::encode)?;
    let mut appender = Appender {
        module,
        stubs: Vec::new(),
        plans: Vec::new(),
    };
    let resolve = &bindings.resolve;
    for interface in &bindings.interfaces {
        let id = resolve.packages[bindings.package].interfaces[&interface.name];
        for function in &interface.functions {
            let signature = resolve.wasm_signature(
                AbiVariant::GuestExport,
                &resolve.interfaces[id].functions[&function.name],
            );
            let plan = serde_json::to_vec(&interface.plan(function)).map_err(Error::encode)?;
            appender.stubs.push(Stub {
                export: format!(
                    "{}#{}",
                    resolve.id_of(id).unwrap_or_default(),
                    function.name
                ),
                params: signature.params.iter().map(core_type).collect(),
                is_flat: !signature.indirect_params,
                plan: (
                    appender.plans_start() + appender.plans.len() as i32,
                    plan.len() as i32,
                ),
            });
            appender.plans.extend(plan);
        }
    }
    let mut module = wasm_encoder::Module::new();
    appender
        .parse_core_module(&mut module, Parser::new(0), CONVERTER)
        .map_err(Error::encode)?;
    Ok(module.finish())
}

fn core_type(type_: &WasmType) -> ValType {
    match type_ {
        WasmType::I32 | WasmType::Pointer | WasmType::Length => ValType::I32,
        WasmType::I64 | WasmType::PointerOrI64 => ValType::I64,
        WasmType::F32 => ValType::F32,
        WasmType::F64 => ValType::F64,
    }
}

impl Appender<'_> {
    fn plans_start(&self) -> i32 {
        (self.module.memories[0].initial * PAGE) as i32
    }

    fn function(&self, name: &str) -> u32 {
        self.module
            .export(name)
            .expect("the converter exports it")
            .index
    }

    fn body(&self, stub: &Stub) -> Function {
        let mut function = Function::new([(1, ValType::I32)]);
        let sink = &mut function.instructions();
        let input = if stub.is_flat {
            stub.params.len() as u32
        } else {
            0
        };
        if stub.is_flat {
            sink.call(self.function("spill_area")).local_set(input);
            for (index, type_) in (0..).zip(&stub.params) {
                let slot = MemArg {
                    offset: 8 * u64::from(index),
                    align: 2,
                    memory_index: 0,
                };
                sink.local_get(input).local_get(index);
                match type_ {
                    ValType::I32 => sink.i32_store(slot),
                    ValType::I64 => sink.i64_store(slot),
                    ValType::F32 => sink.f32_store(slot),
                    _ => sink.f64_store(slot),
                };
            }
        }
        sink.i32_const(stub.plan.0)
            .i32_const(stub.plan.1)
            .local_get(input)
            .i32_const(stub.is_flat.into());
        sink.call(self.function("invoke")).end();
        function
    }
}

impl Reencode for Appender<'_> {
    type Error = std::convert::Infallible;

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: wasmparser::TypeSectionReader<'_>,
    ) -> Result {
        utils::parse_type_section(self, types, section)?;
        for stub in &self.stubs {
            types
                .ty()
                .function(stub.params.iter().copied(), [ValType::I32]);
        }
        types.ty().function([ValType::I32], []);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: wasmparser::FunctionSectionReader<'_>,
    ) -> Result {
        utils::parse_function_section(self, functions, section)?;
        for index in 0..=self.stubs.len() {
            functions.function((self.module.signatures.len() + index) as u32);
        }
        Ok(())
    }

    fn memory_type(&mut self, memory: wasmparser::MemoryType) -> Result<MemoryType> {
        let minimum = memory.initial + (self.plans.len() as u64).div_ceil(PAGE);
        Ok(MemoryType {
            minimum,
            ..utils::memory_type(self, memory)
        })
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        section: wasmparser::ExportSectionReader<'_>,
    ) -> Result {
        utils::parse_export_section(self, exports, section)?;
        let first = self.module.functions.len() as u32;
        for (index, stub) in (first..).zip(&self.stubs) {
            exports.export(&stub.export, ExportKind::Func, index);
            exports.export(
                &format!("cabi_post_{}", stub.export),
                ExportKind::Func,
                first + self.stubs.len() as u32,
            );
        }
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: wasmparser::CodeSectionReader<'_>,
    ) -> Result {
        utils::parse_code_section(self, code, section)?;
        for stub in &self.stubs {
            code.function(&self.body(stub));
        }
        let mut post_return = Function::new([]);
        post_return
            .instructions()
            .call(self.function("release"))
            .end();
        code.function(&post_return);
        Ok(())
    }

    fn data_count(&mut self, count: u32) -> Result<u32> {
        Ok(count + 1)
    }

    fn parse_data_section(
        &mut self,
        data: &mut DataSection,
        section: wasmparser::DataSectionReader<'_>,
    ) -> Result {
        utils::parse_data_section(self, data, section)?;
        data.active(
            0,
            &ConstExpr::i32_const(self.plans_start()),
            self.plans.iter().copied(),
        );
        Ok(())
    }
}
