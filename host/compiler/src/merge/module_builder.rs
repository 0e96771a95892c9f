//! Encodes the base module and the program module from the linked instances.

use wasm_encoder::{
    CodeSection, ConstExpr, Elements, EntityType, ExportKind, ExportSection, Function, FunctionSection, ImportSection,
    MemorySection, Module, NameMap, NameSection, RefType, StartSection, TableSection, TableType, TypeSection, ValType,
};

use super::{
    error::{Result, UNSUPPORTED},
    index_spaces::Item,
    linker::Linker,
    sections::MergedSections,
};
use crate::slot_limits::TABLES_PER_SLOT;

/// The module names under which the program imports the base module and the component's own functions.
pub(super) const BASE: &str = "base";
pub(super) const HOST: &str = "host";

const ALLOCATORS: &str = "allocators";

impl Linker<'_> {
    fn get_allocator_table_type(&self) -> TableType {
        let minimum = self.allocators.len() as u64;
        TableType { element_type: RefType::FUNCREF, table64: false, minimum, maximum: Some(minimum), shared: false }
    }

    /// Returns the base module and the program module.
    pub fn build_modules(self) -> Result<(Module, Module)> {
        if self.table_count > TABLES_PER_SLOT {
            return Err(UNSUPPORTED);
        }
        let mut sections = MergedSections::default();
        for instance in &self.instances {
            sections.add_module(&self, instance)?;
        }
        Ok((self.build_base_module(&sections), self.build_program_module(sections)?))
    }

    fn build_base_module(&self, sections: &MergedSections) -> Module {
        let mut types = TypeSection::new();
        let mut functions = FunctionSection::new();
        let mut code = CodeSection::new();
        let mut tables = TableSection::new();
        let mut memories = MemorySection::new();
        let mut exports = ExportSection::new();
        types.ty().function([ValType::I32; 4], [ValType::I32]);
        tables.table(self.get_allocator_table_type());
        exports.export(ALLOCATORS, ExportKind::Table, 0);
        for (index, allocator) in (0..).zip(&self.allocators) {
            let mut trampoline = Function::new([]);
            let mut body = trampoline.instructions();
            body.local_get(0).local_get(1).local_get(2).local_get(3).i32_const(index as i32).call_indirect(0, 0).end();
            functions.function(0);
            code.function(&trampoline);
            exports.export(&allocator.to_export_name(), ExportKind::Func, index);
        }
        for (index, memory) in (0..).zip(&sections.memories) {
            memories.memory(*memory);
            exports.export(&Item::Memory(index).to_export_name(), ExportKind::Memory, index);
        }
        let mut base = Module::new();
        base.section(&types).section(&functions).section(&tables).section(&memories).section(&exports);
        base.section(&code).section(&sections.data);
        base
    }

    fn build_program_module(&self, mut sections: MergedSections) -> Result<Module> {
        let mut imports = ImportSection::new();
        let mut exports = ExportSection::new();
        let mut host_imports: Vec<_> = self.imports.iter().collect();
        host_imports.sort_by_key(|(_, (index, _))| index);
        for (function, (_, ty)) in host_imports {
            imports.import(HOST, &Item::Host(*function).to_export_name(), EntityType::Function(*ty));
        }
        imports.import(BASE, ALLOCATORS, self.get_allocator_table_type());
        for (index, memory) in (0..).zip(&sections.memories) {
            imports.import(BASE, &Item::Memory(index).to_export_name(), *memory);
        }
        for function in &self.exports {
            exports.export(&function.to_export_name(), ExportKind::Func, self.get_program_index(*function)?);
        }
        // This segment goes last: Wasmtime eagerly initializes every segment after one that targets an imported table.
        let allocators =
            self.allocators.iter().map(|allocator| self.get_program_index(*allocator)).collect::<Result<_>>()?;
        sections.elements.active(None, &ConstExpr::i32_const(0), Elements::Functions(allocators));
        sections.elements.declared(Elements::Functions(sections.referenced_functions.into()));

        let mut names = NameSection::new();
        let mut function_names = NameMap::new();
        sections.names.iter().for_each(|(index, to_export_name)| function_names.append(*index, to_export_name));
        names.module("plugin");
        names.functions(&function_names);
        let mut program = Module::new();
        program.section(&sections.types).section(&imports).section(&sections.signatures).section(&sections.tables);
        program.section(&sections.globals).section(&exports);
        if let Some(start) = self.start {
            program.section(&StartSection { function_index: self.get_program_index(start)? });
        }
        program.section(&sections.elements).section(&sections.code).section(&names);
        Ok(program)
    }
}
