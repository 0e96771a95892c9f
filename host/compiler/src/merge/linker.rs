//! Links a component's core instances into two modules: a base module with the memories, and a program module with
//! everything else.
//!
//! A single module would have an import cycle: the program imports host functions, which need its memory and allocator.
//! The base module therefore has a trampoline for each allocator, which calls it through a table that the program
//! initializes.

use std::collections::{BTreeMap, HashMap};

use wasmparser::{ExternalKind, TypeRef};

use super::{
    error::{Result, UNSUPPORTED},
    index_spaces::{IndexSpaces, Item},
    parsed_module::ParsedModule,
};

pub(super) type Exports<'a> = HashMap<&'a str, Item>;

pub(super) struct LinkedInstance<'a> {
    pub module: ParsedModule<'a>,
    pub spaces: IndexSpaces,
    pub first_type_index: u32,
}

#[derive(Default)]
pub(super) struct Linker<'a> {
    pub instances: Vec<LinkedInstance<'a>>,
    type_count: u32,
    function_count: u32,
    pub table_count: u32,
    memory_count: u32,
    global_count: u32,
    /// The component functions that the instances import, each with its function index and type index in the program.
    pub imports: BTreeMap<u32, (u32, u32)>,
    pub allocators: Vec<Item>,
    pub exports: Vec<Item>,
    pub start: Option<Item>,
}

impl<'a> Linker<'a> {
    /// Adds an instance of a module, with one argument for each of its imports.
    pub fn add_instance(&mut self, module: ParsedModule<'a>, arguments: Vec<Item>) -> Result<Exports<'a>> {
        // A start function must not observe the segments of a module that is instantiated after it.
        if self.start.is_some() {
            return Err(UNSUPPORTED);
        }
        let mut spaces = IndexSpaces::default();
        let first_type_index = self.type_count;
        for (import, argument) in module.imports.iter().zip(arguments) {
            if let (Item::Host(function), TypeRef::Func(ty)) = (argument, import.ty) {
                let index = self.imports.len() as u32;
                self.imports.entry(function).or_insert((index, first_type_index + ty));
            }
            spaces.push(argument);
        }
        let mut define_items = |total: &mut u32, count: usize, create_item: fn(u32) -> Item| {
            (*total..).take(count).for_each(|definition_index| spaces.push(create_item(definition_index)));
            *total += count as u32;
        };
        define_items(&mut self.function_count, module.bodies.len(), Item::Function);
        define_items(&mut self.table_count, module.tables.len(), Item::Table);
        define_items(&mut self.memory_count, module.memories.len(), Item::Memory);
        define_items(&mut self.global_count, module.globals.len(), Item::Global);
        self.type_count += module.types.iter().map(|group| group.types().len() as u32).sum::<u32>();
        self.start = module.start.map(|index| spaces.get(ExternalKind::Func, index)).transpose()?;
        let exports = module.exports.iter().map(|export| Ok((export.name, spaces.get(export.kind, export.index)?)));
        let exports = exports.collect();
        self.instances.push(LinkedInstance { module, spaces, first_type_index });
        exports
    }

    /// Makes the base module export a trampoline to `allocator`, under the same name.
    pub fn add_allocator_trampoline(&mut self, allocator: Item) {
        if !self.allocators.contains(&allocator) {
            self.allocators.push(allocator);
        }
    }

    /// Makes the program module export `function`.
    pub fn export_function(&mut self, function: Item) {
        if !self.exports.contains(&function) {
            self.exports.push(function);
        }
    }

    pub fn iter_host_functions(&self) -> impl Iterator<Item = u32> {
        self.imports.keys().copied()
    }

    /// Returns the index of `item` in the program module.
    pub fn get_program_index(&self, item: Item) -> Result<u32> {
        Ok(match item {
            Item::Host(function) => self.imports.get(&function).ok_or(UNSUPPORTED)?.0,
            Item::Function(definition_index) => self.imports.len() as u32 + definition_index,
            // Table 0 is the allocator table.
            Item::Table(definition_index) => 1 + definition_index,
            Item::Memory(definition_index) | Item::Global(definition_index) => definition_index,
        })
    }
}
