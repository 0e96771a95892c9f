//! Maps the core indices of a module or component to the definitions that they refer to.

use wasmparser::ExternalKind;

use super::error::{Result, UNSUPPORTED};

/// A core definition, indexed among the definitions of its kind in all instances.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Item {
    /// A function that the component defines, by its core function index in the component.
    Host(u32),
    Function(u32),
    Table(u32),
    Memory(u32),
    Global(u32),
}

impl Item {
    /// Returns the name under which the base module or the program module exports the item.
    pub fn to_export_name(self) -> String {
        match self {
            Self::Host(index) => format!("host{index}"),
            Self::Function(index) => format!("function{index}"),
            Self::Table(index) => format!("table{index}"),
            Self::Memory(index) => format!("memory{index}"),
            Self::Global(index) => format!("global{index}"),
        }
    }
}

/// The item at each core index of a module or component.
#[derive(Default)]
pub(super) struct IndexSpaces {
    functions: Vec<Item>,
    tables: Vec<Item>,
    memories: Vec<Item>,
    globals: Vec<Item>,
}

impl IndexSpaces {
    pub fn push(&mut self, item: Item) {
        match item {
            Item::Host(_) | Item::Function(_) => self.functions.push(item),
            Item::Table(_) => self.tables.push(item),
            Item::Memory(_) => self.memories.push(item),
            Item::Global(_) => self.globals.push(item),
        }
    }

    pub fn get(&self, kind: ExternalKind, index: u32) -> Result<Item> {
        let space = match kind {
            ExternalKind::Func => &self.functions,
            ExternalKind::Table => &self.tables,
            ExternalKind::Memory => &self.memories,
            ExternalKind::Global => &self.globals,
            ExternalKind::Tag | ExternalKind::FuncExact => return Err(UNSUPPORTED),
        };
        space.get(index as usize).copied().ok_or(UNSUPPORTED)
    }
}
