//! A compiled plugin, linked and ready to instantiate.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use warren_host_compiler::{CompileError, TABLES_PER_SLOT};
use wasmtime::{
    Store,
    component::{Component, ComponentExportIndex, Instance, InstancePre, Linker, TypedFunc},
};

use crate::{
    bindings::{Outcome, Plugin, PluginIndices, types::Message},
    fault::is_host_error,
    files::{Bundle, BundleSize},
    guest::Guest,
    pool::MAX_MEMORIES,
};

const AGENT_INTERFACE: &str = "warren:agent/agent@1";

/// The name prefix of each package that the host links, and the version prefix that it supports.
const SUPPORTED_IMPORTS: [(&str, &str); 9] = [
    ("warren:agent/", "1."),
    ("wasi:cli/", "0.2."),
    ("wasi:clocks/", "0.2."),
    ("wasi:filesystem/", "0.2."),
    ("wasi:http/types", "0.2."),
    ("wasi:http/outgoing-handler", "0.2."),
    ("wasi:io/", "0.2."),
    ("wasi:random/", "0.2."),
    ("wasi:sockets/", "0.2."),
];

type ExecuteFunction = TypedFunc<(Message,), (Outcome,)>;

pub struct Program {
    instance_pre: InstancePre<Guest>,
    export_indices: PluginIndices,
    execute_index: ComponentExportIndex,
    is_execute_checked: AtomicBool,
    /// The number of pool slots that one sandbox occupies.
    pub slot_count: usize,
    pub imports: Vec<String>,
    pub(crate) bundle: Arc<Bundle>,
}

impl Program {
    /// Checks the exports and imports of `component`, which was loaded from `compiled_path`, and links it.
    pub(crate) fn link_component(
        linker: &Linker<Guest>,
        component: &Component,
        compiled_path: &Path,
    ) -> Result<Self, CompileError> {
        let engine = linker.engine();
        let component_type = component.component_type();
        let exports: Vec<_> = component_type.exports(engine).map(|(name, _)| name).collect();
        if !exports.iter().any(|name| name.starts_with(AGENT_INTERFACE)) {
            return Err(CompileError::InvalidPlugin(format!(
                "the component targets another world: it exports [{}], and a plugin exports {AGENT_INTERFACE}.x; build it \
                 with a Warren SDK or against the world `warren:agent/plugin`",
                exports.join(", ")
            )));
        }
        let imports: Vec<_> = component_type.imports(engine).map(|(name, _)| name.to_owned()).collect();
        let instance_pre = linker
            .instantiate_pre(component)
            .map_err(|error| CompileError::InvalidPlugin(format_link_error(&imports, &error)))?;
        let export_indices = PluginIndices::new(&instance_pre).map_err(|error| {
            let world = "the world `warren:agent/plugin`";
            CompileError::InvalidPlugin(format!("the component's exports do not match {world}: {error:#}"))
        })?;
        let agent_index = component.get_export_index(None, format!("{AGENT_INTERFACE}.0.0").as_str());
        let execute_index = component
            .get_export_index(agent_index.as_ref(), "execute")
            .ok_or_else(|| CompileError::InvalidPlugin("the component does not export `execute`".into()))?;
        component.initialize_copy_on_write_image().map_err(|error| classify_load_error(&error))?;
        // The compiler has validated the files, so only reading them can fail.
        let bundle = Bundle::open(compiled_path)
            .map_err(|error| CompileError::Unavailable(format!("cannot read the bundled files: {error:#}")))?;
        let slot_count = component
            .resources_required()
            .map_or(MAX_MEMORIES, |required| required.num_memories.max(required.num_tables.div_ceil(TABLES_PER_SLOT)));
        Ok(Self {
            instance_pre,
            export_indices,
            execute_index,
            is_execute_checked: AtomicBool::new(false),
            slot_count: slot_count.max(1) as usize,
            imports,
            bundle: Arc::new(bundle),
        })
    }

    pub fn get_bundle_size(&self) -> BundleSize {
        self.bundle.size
    }

    pub(crate) async fn instantiate(&self, store: &mut Store<Guest>) -> wasmtime::Result<Instance> {
        self.instance_pre.instantiate_async(store).await
    }

    /// Returns all exports of `instance`, with their types checked.
    pub(crate) fn load_exports(&self, store: &mut Store<Guest>, instance: &Instance) -> wasmtime::Result<Plugin> {
        self.export_indices.load(store, instance)
    }

    /// Returns the `execute` export of `instance`. Checking its large type is slow, so only the first instance is
    /// checked.
    #[allow(unsafe_code)]
    pub(crate) fn get_execute_function(
        &self,
        store: &mut Store<Guest>,
        instance: &Instance,
    ) -> wasmtime::Result<ExecuteFunction> {
        let function = instance.get_func(&mut *store, self.execute_index);
        let function = function.ok_or_else(|| wasmtime::format_err!("`execute` is not a function"))?;
        if self.is_execute_checked.load(Relaxed) {
            // SAFETY: the index finds a function only in this program's component, where it has passed the check below.
            return Ok(unsafe { ExecuteFunction::new_unchecked(function) });
        }
        function.typed(store).inspect(|_| self.is_execute_checked.store(true, Relaxed))
    }
}

pub(crate) fn classify_load_error(error: &wasmtime::Error) -> CompileError {
    let message = format!("{error:#}");
    if is_host_error(error) { CompileError::Unavailable(message) } else { CompileError::InvalidPlugin(message) }
}

fn format_link_error(imports: &[String], error: &wasmtime::Error) -> String {
    let describe_import = |import: &String| {
        let version = import.split_once('@').map_or("", |(_, version)| version);
        match SUPPORTED_IMPORTS.iter().find(|(package, _)| import.starts_with(package)) {
            Some((_, supported_version)) if version.starts_with(supported_version) => None,
            Some((_, supported_version)) => {
                Some(format!("{import} (this host offers {supported_version}x; build against that)"))
            }
            None => Some(format!("{import} (not offered; remove it, or compose in a component that provides it)")),
        }
    };
    let unsupported_imports: Vec<_> = imports.iter().filter_map(describe_import).collect();
    if unsupported_imports.is_empty() {
        format!("the component has an unmet import, possibly from a later release of Warren or WASI: {error:#}")
    } else {
        format!("the component has unmet imports: {}", unsupported_imports.join("; "))
    }
}
