//! Stores virtual descriptors and streams in the resource table, under WASI's handle types.

use wasmtime::component::Resource;
use wasmtime_wasi::p2::{
    DynOutputStream, FsResult,
    bindings::filesystem::types::{Descriptor, DescriptorFlags},
};

use super::descriptor::{FileStream, VirtualDescriptor};
use crate::guest::Guest;

/// Returns a handle of another type to the same table entry. The table checks the type on each access.
pub(super) fn cast_handle<From: 'static, To: 'static>(handle: &Resource<From>) -> Resource<To> {
    Resource::new_own(handle.rep())
}

impl Guest {
    pub(super) fn find_virtual_descriptor(&self, handle: &Resource<Descriptor>) -> Option<&VirtualDescriptor> {
        self.table.get(&cast_handle(handle)).ok()
    }

    pub(super) fn push_resource_as<Value: Send + 'static, Handle: 'static>(
        &mut self,
        value: Value,
    ) -> FsResult<Resource<Handle>> {
        Ok(cast_handle(&self.table.push(value)?))
    }

    pub(super) fn open_output_stream(
        &mut self,
        descriptor: &VirtualDescriptor,
        position: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let stream = FileStream { file: descriptor.get_file(DescriptorFlags::WRITE)?.clone(), position };
        Ok(self.table.push::<DynOutputStream>(Box::new(stream))?)
    }
}
