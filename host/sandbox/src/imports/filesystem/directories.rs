//! Preopened directories and directory listings.

use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime_wasi::{
    filesystem::WasiFilesystemView as _,
    p2::{
        FsResult,
        bindings::filesystem::{
            preopens,
            types::{Descriptor, DirectoryEntry, DirectoryEntryStream, HostDirectoryEntryStream},
        },
    },
};

use super::{
    descriptor::{DirectoryStream, VirtualDescriptor},
    handles::cast_handle,
};
use crate::{files::Volume, guest::Guest};

const TEMPORARY_DIRECTORY: &str = "tmp";

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
        let mut directories = preopens::Host::get_directories(&mut self.filesystem())?;
        let mut roots = Vec::new();
        if self.has_grants() {
            let volume =
                self.temporary_files.get_or_insert_with(|| Arc::new(Volume::new_temporary(self.memory.clone())));
            roots.push((TEMPORARY_DIRECTORY.to_owned(), VirtualDescriptor::open_root(volume.clone(), String::new())));
        }
        let mut name = String::new();
        while let Some((next_name, _)) = self.bundle.volume.find_next_child("", &name) {
            name = next_name;
            roots.push((name.clone(), VirtualDescriptor::open_root(self.bundle.volume.clone(), name.clone())));
        }
        // A granted directory hides a virtual one at the same path.
        for (name, root) in roots {
            if directories.iter().all(|(_, path)| path.trim_matches('/') != name) {
                directories.push((cast_handle(&self.table.push(root)?), format!("/{name}")));
            }
        }
        Ok(directories)
    }
}

impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        handle: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        match self.table.get_mut::<DirectoryStream>(&cast_handle(&handle)) {
            Ok(stream) => Ok(stream.read_entry()),
            Err(_) => self.filesystem().read_directory_entry(handle).await,
        }
    }

    fn drop(&mut self, handle: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        let stream = cast_handle::<_, DirectoryStream>(&handle);
        match self.table.get(&stream) {
            Ok(_) => Ok(self.table.delete(stream).map(drop)?),
            Err(_) => HostDirectoryEntryStream::drop(&mut self.filesystem(), handle),
        }
    }
}
