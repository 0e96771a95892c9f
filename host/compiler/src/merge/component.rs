//! Rewrites a component to use its merged modules. Only core indices change; everything else is copied.

use std::{collections::HashMap, ops::Range};

use wasm_encoder::{
    Alias, CanonicalFunctionSection, Component, ComponentAliasSection, ComponentSection, ComponentSectionId,
    ExportKind, InstanceSection, ModuleArg, ModuleSection, RawSection,
    reencode::{ReencodeComponent as _, RoundtripReencoder},
};
use wasmparser::{
    CanonicalFunction, CanonicalOption, Chunk, ComponentAlias, ComponentExternalKind, ComponentInstance,
    ComponentOuterAliasKind, ComponentType, ComponentTypeRef, ExternalKind, Instance, Parser, Payload,
};

use super::{
    error::{Result, UNSUPPORTED},
    index_spaces::{IndexSpaces, Item},
    linker::{Exports, Linker},
    module_builder::{BASE, HOST},
    parsed_module::ParsedModule,
};

/// The core instance indices in the rewritten component.
const BASE_INSTANCE: u32 = 0;
const HOST_INSTANCE: u32 = 1;
const PROGRAM_INSTANCE: u32 = 2;

#[derive(Default)]
struct Rewriter<'a> {
    linker: Linker<'a>,
    /// Taken when instantiated, so that no module is copied twice.
    modules: Vec<Option<ParsedModule<'a>>>,
    instances: Vec<Exports<'a>>,
    spaces: IndexSpaces,
    /// The encoded sections that follow the base module. The program module is inserted at `program_offset`, before its
    /// first use.
    sections: Vec<u8>,
    program_offset: Option<usize>,
    /// The sizes of the rewritten component's core index spaces.
    function_count: u32,
    memory_count: u32,
}

pub(super) fn rewrite_component(component: &[u8]) -> Result<Vec<u8>> {
    let mut rewriter = Rewriter::default();
    let mut parser = Parser::new(0);
    let mut offset = 0;
    let get_bytes = |range: Range<u64>| &component[range.start as usize..range.end as usize];
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(&component[offset..], true)? else {
            return Err(UNSUPPORTED);
        };
        offset += consumed;
        match payload {
            Payload::ModuleSection { unchecked_range, .. } => {
                offset = unchecked_range.end as usize;
                rewriter.modules.push(Some(ParsedModule::parse(get_bytes(unchecked_range))?));
            }
            Payload::ComponentSection { unchecked_range, .. } => {
                offset = unchecked_range.end as usize;
                let data = &rewrite_component(get_bytes(unchecked_range))?;
                rewriter.emit_section(&RawSection { id: ComponentSectionId::Component.into(), data });
            }
            Payload::InstanceSection(section) => {
                section.into_iter().try_for_each(|item| rewriter.add_instance(item?))?
            }
            Payload::ComponentAliasSection(section) => {
                section.into_iter().try_for_each(|item| rewriter.add_alias(item?))?
            }
            Payload::ComponentCanonicalSection(section) => {
                section.into_iter().try_for_each(|item| rewriter.add_canonical_function(item?))?;
            }
            Payload::Version { .. } | Payload::CustomSection(_) => {}
            Payload::End(_) => return rewriter.finish(),
            other => {
                let (id, range) = other.as_section().ok_or(UNSUPPORTED)?;
                if has_core_indices(other)? {
                    return Err(UNSUPPORTED);
                }
                rewriter.emit_section(&RawSection { id, data: get_bytes(range) });
            }
        }
    }
}

/// Whether `section` imports, exports or passes a core module, or defines a resource with a destructor.
fn has_core_indices(section: Payload<'_>) -> wasmparser::Result<bool> {
    fn has_match<T>(
        items: impl IntoIterator<Item = wasmparser::Result<T>>,
        predicate: fn(T) -> bool,
    ) -> wasmparser::Result<bool> {
        items.into_iter().try_fold(false, |found, item| Ok(found || predicate(item?)))
    }
    const MODULE: ComponentExternalKind = ComponentExternalKind::Module;
    match section {
        Payload::ComponentImportSection(items) => {
            has_match(items, |item| matches!(item.ty, ComponentTypeRef::Module(_)))
        }
        Payload::ComponentExportSection(items) => has_match(items, |item| item.kind == MODULE),
        Payload::ComponentTypeSection(items) => {
            has_match(items, |item| matches!(item, ComponentType::Resource { dtor: Some(_), .. }))
        }
        Payload::ComponentInstanceSection(items) => has_match(items, |item| match item {
            ComponentInstance::Instantiate { args, .. } => args.iter().any(|argument| argument.kind == MODULE),
            ComponentInstance::FromExports(exports) => exports.iter().any(|export| export.kind == MODULE),
        }),
        _ => Ok(false),
    }
}

impl<'a> Rewriter<'a> {
    fn emit_section(&mut self, section: &impl ComponentSection) {
        section.append_to_component(&mut self.sections);
    }

    fn get_export(&self, instance: u32, name: &str) -> Result<Item> {
        self.instances[instance as usize].get(name).copied().ok_or(UNSUPPORTED)
    }

    fn add_instance(&mut self, add_instance: Instance<'a>) -> Result<()> {
        let exports = match add_instance {
            Instance::FromExports(exports) => exports
                .iter()
                .map(|export| Ok((export.name, self.spaces.get(export.kind, export.index)?)))
                .collect::<Result<_>>()?,
            Instance::Instantiate { module_index, args } if self.program_offset.is_none() => {
                let module = self.modules[module_index as usize].take().ok_or(UNSUPPORTED)?;
                let instance_indices: HashMap<_, _> =
                    args.iter().map(|argument| (argument.name, argument.index)).collect();
                let arguments =
                    module.imports.iter().map(|import| self.get_export(instance_indices[import.module], import.name));
                let arguments = arguments.collect::<Result<_>>()?;
                self.linker.add_instance(module, arguments)?
            }
            Instance::Instantiate { .. } => return Err(UNSUPPORTED),
        };
        self.instances.push(exports);
        Ok(())
    }

    fn add_alias(&mut self, add_alias: ComponentAlias<'a>) -> Result<()> {
        match add_alias {
            ComponentAlias::CoreInstanceExport { instance_index, name, .. } => {
                self.spaces.push(self.get_export(instance_index, name)?);
            }
            ComponentAlias::InstanceExport { kind: ComponentExternalKind::Module, .. }
            | ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreModule, .. } => return Err(UNSUPPORTED),
            other => {
                let alias = RoundtripReencoder.component_alias(other).map_err(|_| UNSUPPORTED)?;
                self.emit_section(ComponentAliasSection::new().alias(alias));
            }
        }
        Ok(())
    }

    fn add_canonical_function(&mut self, mut function: CanonicalFunction) -> Result<()> {
        match &mut function {
            CanonicalFunction::Lift { core_func_index, options, .. } => {
                self.program_offset.get_or_insert(self.sections.len());
                *core_func_index = self.resolve_function(*core_func_index, PROGRAM_INSTANCE)?;
                self.renumber_options(options, PROGRAM_INSTANCE)?;
            }
            CanonicalFunction::Lower { options, .. } => self.renumber_options(options, BASE_INSTANCE)?,
            CanonicalFunction::ResourceNew { .. }
            | CanonicalFunction::ResourceDrop { .. }
            | CanonicalFunction::ResourceRep { .. } => {}
            _ => return Err(UNSUPPORTED),
        }
        if !matches!(function, CanonicalFunction::Lift { .. }) {
            self.spaces.push(Item::Host(self.function_count));
            self.function_count += 1;
        }
        let mut section = CanonicalFunctionSection::new();
        RoundtripReencoder.parse_component_canonical(&mut section, function).map_err(|_| UNSUPPORTED)?;
        self.emit_section(&section);
        Ok(())
    }

    fn renumber_options(&mut self, options: &mut [CanonicalOption], source_instance: u32) -> Result<()> {
        for option in options {
            match option {
                CanonicalOption::UTF8 | CanonicalOption::UTF16 | CanonicalOption::CompactUTF16 => {}
                CanonicalOption::Memory(index) => {
                    self.emit_alias(BASE_INSTANCE, ExportKind::Memory, self.spaces.get(ExternalKind::Memory, *index)?);
                    *index = self.memory_count;
                    self.memory_count += 1;
                }
                CanonicalOption::Realloc(index) | CanonicalOption::PostReturn(index) => {
                    *index = self.resolve_function(*index, source_instance)?;
                }
                _ => return Err(UNSUPPORTED),
            }
        }
        Ok(())
    }

    /// Returns the new index of the core function `index`, aliased from `source_instance`.
    fn resolve_function(&mut self, index: u32, source_instance: u32) -> Result<u32> {
        let function = self.spaces.get(ExternalKind::Func, index)?;
        match function {
            Item::Host(index) => return Ok(index),
            _ if source_instance == BASE_INSTANCE => self.linker.add_allocator_trampoline(function),
            _ => self.linker.export_function(function),
        }
        self.emit_alias(source_instance, ExportKind::Func, function);
        self.function_count += 1;
        Ok(self.function_count - 1)
    }

    fn emit_alias(&mut self, instance: u32, kind: ExportKind, item: Item) {
        self.emit_section(ComponentAliasSection::new().alias(Alias::CoreInstanceExport {
            instance,
            kind,
            name: &item.to_export_name(),
        }));
    }

    fn finish(self) -> Result<Vec<u8>> {
        let mut component = Component::HEADER.to_vec();
        let (leading_sections, trailing_sections) =
            self.sections.split_at(self.program_offset.unwrap_or(self.sections.len()));
        if self.modules.is_empty() && self.program_offset.is_none() {
            component.extend(leading_sections);
            return Ok(component);
        }
        let host_exports: Vec<_> =
            self.linker.iter_host_functions().map(|index| (Item::Host(index).to_export_name(), index)).collect();
        let (base, program) = self.linker.build_modules()?;
        ModuleSection(&base).append_to_component(&mut component);
        InstanceSection::new().instantiate(0, [("", ModuleArg::Instance(0)); 0]).append_to_component(&mut component);
        component.extend(leading_sections);
        ModuleSection(&program).append_to_component(&mut component);
        InstanceSection::new()
            .export_items(host_exports.iter().map(|(name, index)| (name, ExportKind::Func, *index)))
            .instantiate(1, [(BASE, ModuleArg::Instance(BASE_INSTANCE)), (HOST, ModuleArg::Instance(HOST_INSTANCE))])
            .append_to_component(&mut component);
        component.extend(trailing_sections);
        Ok(component)
    }
}
