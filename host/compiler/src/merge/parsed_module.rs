//! Parses a core module into the sections that linking needs.

use wasmparser::{
    Data, Element, Export, FunctionBody, Global, Import, KnownCustom, MemoryType, Name, Naming, Parser, Payload,
    RecGroup, Table,
};

use super::error::{Result, UNSUPPORTED};

#[derive(Default)]
pub(super) struct ParsedModule<'a> {
    pub types: Vec<RecGroup>,
    pub imports: Vec<Import<'a>>,
    /// The type index of each function in `bodies`.
    pub signatures: Vec<u32>,
    pub tables: Vec<Table<'a>>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub data: Vec<Data<'a>>,
    pub function_names: Vec<Naming<'a>>,
}

fn collect_items<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> wasmparser::Result<Vec<T>> {
    items.into_iter().collect()
}

impl<'a> ParsedModule<'a> {
    pub fn parse(module: &'a [u8]) -> Result<Self> {
        let mut parsed = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(section) => parsed.types = collect_items(section)?,
                Payload::ImportSection(section) => parsed.imports = collect_items(section.into_imports())?,
                Payload::FunctionSection(section) => parsed.signatures = collect_items(section)?,
                Payload::TableSection(section) => parsed.tables = collect_items(section)?,
                Payload::MemorySection(section) => parsed.memories = collect_items(section)?,
                Payload::GlobalSection(section) => parsed.globals = collect_items(section)?,
                Payload::ExportSection(section) => parsed.exports = collect_items(section)?,
                Payload::StartSection { func, .. } => parsed.start = Some(func),
                Payload::ElementSection(section) => parsed.elements = collect_items(section)?,
                Payload::CodeSectionEntry(body) => parsed.bodies.push(body),
                Payload::DataSection(section) => parsed.data = collect_items(section)?,
                Payload::CustomSection(section) => {
                    let KnownCustom::Name(names) = section.as_known() else { continue };
                    for names in names {
                        if let Name::Function(names) = names? {
                            parsed.function_names = collect_items(names)?;
                        }
                    }
                }
                Payload::Version { .. }
                | Payload::DataCountSection { .. }
                | Payload::CodeSectionStart { .. }
                | Payload::End(_) => {}
                _ => return Err(UNSUPPORTED),
            }
        }
        Ok(parsed)
    }
}
