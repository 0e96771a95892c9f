//! Appends the definitions of several modules to one set of sections, and remaps the indices in them.

use std::collections::BTreeMap;

use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ElementSection, FunctionSection, GlobalSection, Instruction, MemoryType,
    TableSection, TypeSection,
    reencode::{Reencode, utils},
};
use wasmparser::{DataKind, ExternalKind, Operator};

use super::{
    error::{Result, UNSUPPORTED, Unsupported},
    linker::{LinkedInstance, Linker},
};

#[derive(Default)]
pub(super) struct MergedSections<'a> {
    pub types: TypeSection,
    pub signatures: FunctionSection,
    pub tables: TableSection,
    pub memories: Vec<MemoryType>,
    pub globals: GlobalSection,
    pub elements: ElementSection,
    pub code: CodeSection,
    pub data: DataSection,
    pub names: BTreeMap<u32, &'a str>,
    /// The targets of `ref.func`, which a module must declare. Exports declared them, and merging removes most exports.
    pub referenced_functions: Vec<u32>,
    /// The initial value of each global, if it is an `i32` constant.
    initial_global_values: Vec<Option<i32>>,
}

impl<'a> MergedSections<'a> {
    pub fn add_module(&mut self, linker: &Linker<'a>, instance: &LinkedInstance<'a>) -> Result<()> {
        let Self { initial_global_values, referenced_functions, .. } = self;
        let mut remapper = IndexRemapper { linker, instance, initial_global_values, referenced_functions };
        let module = &instance.module;
        for group in &module.types {
            remapper.parse_recursive_type_group(self.types.ty(), group.clone())?;
        }
        for table in &module.tables {
            remapper.parse_table(&mut self.tables, table.clone())?;
        }
        for memory in &module.memories {
            self.memories.push(remapper.memory_type(*memory)?);
        }
        for global in &module.globals {
            remapper.parse_global(&mut self.globals, global.clone())?;
            let value = remapper.evaluate_constant(&global.init_expr)?;
            remapper.initial_global_values.push(value);
        }
        for element in &module.elements {
            remapper.parse_element(&mut self.elements, element.clone())?;
        }
        for (signature, body) in module.signatures.iter().zip(&module.bodies) {
            self.signatures.function(remapper.type_index(*signature)?);
            remapper.parse_function_body(&mut self.code, body.clone())?;
        }
        for segment in &module.data {
            // Data segments go to the base module, which has no globals, so the offset must be constant.
            let DataKind::Active { offset_expr, .. } = &segment.kind else { return Err(UNSUPPORTED) };
            remapper.evaluate_constant(offset_expr)?.ok_or(UNSUPPORTED)?;
            remapper.parse_data(&mut self.data, segment.clone())?;
        }
        for naming in &module.function_names {
            // The defining module is added first, so its name takes precedence over the names that importers use.
            self.names.entry(remapper.function_index(naming.index)?).or_insert(naming.name);
        }
        Ok(())
    }
}

struct IndexRemapper<'r, 'a> {
    linker: &'r Linker<'a>,
    instance: &'r LinkedInstance<'a>,
    initial_global_values: &'r mut Vec<Option<i32>>,
    referenced_functions: &'r mut Vec<u32>,
}

impl IndexRemapper<'_, '_> {
    fn remap_index(&self, kind: ExternalKind, remap_index: u32) -> Result<u32> {
        self.linker.get_program_index(self.instance.spaces.get(kind, remap_index)?)
    }

    /// Evaluates `expression` if it is an `i32` constant, or a global that is initialized with one.
    fn evaluate_constant(&mut self, expression: &wasmparser::ConstExpr<'_>) -> Result<Option<i32>> {
        let mut operators = expression.get_operators_reader();
        let value = match operators.read()? {
            Operator::I32Const { value } => Some(value),
            Operator::GlobalGet { global_index } => {
                let index = self.global_index(global_index)?;
                self.initial_global_values.get(index as usize).copied().flatten()
            }
            _ => None,
        };
        Ok(value.filter(|_| operators.is_end_then_eof()))
    }
}

impl Reencode for IndexRemapper<'_, '_> {
    type Error = Unsupported;

    fn type_index(&mut self, index: u32) -> Result<u32> {
        Ok(self.instance.first_type_index + index)
    }

    fn function_index(&mut self, index: u32) -> Result<u32> {
        self.remap_index(ExternalKind::Func, index)
    }

    fn table_index(&mut self, index: u32) -> Result<u32> {
        self.remap_index(ExternalKind::Table, index)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32> {
        self.remap_index(ExternalKind::Memory, index)
    }

    fn global_index(&mut self, index: u32) -> Result<u32> {
        self.remap_index(ExternalKind::Global, index)
    }

    fn data_index(&mut self, _: u32) -> Result<u32> {
        Err(UNSUPPORTED)
    }

    fn element_index(&mut self, _: u32) -> Result<u32> {
        Err(UNSUPPORTED)
    }

    /// Folds constants: a library's segment offsets are imported globals, and Wasmtime precomputes only segments with a
    /// constant offset.
    fn const_expr(&mut self, expression: wasmparser::ConstExpr<'_>) -> Result<ConstExpr> {
        match self.evaluate_constant(&expression)? {
            Some(value) => Ok(ConstExpr::i32_const(value)),
            None => utils::const_expr(self, expression),
        }
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>> {
        if let Operator::RefFunc { function_index } = operator {
            let index = self.function_index(function_index)?;
            self.referenced_functions.push(index);
        }
        utils::instruction(self, operator)
    }
}
