//! `wasi:filesystem/types`: handles each call on a virtual descriptor, and forwards the others to Wasmtime.

use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime_wasi::{
    filesystem::WasiFilesystemView as _,
    p2::{
        DynInputStream, DynOutputStream, FsError, FsResult,
        bindings::filesystem::types::{
            self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntryStream, ErrorCode,
            HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
        },
    },
};

use super::{
    descriptor::{DirectoryStream, FileStream, VirtualDescriptor, get_entry_type},
    handles::cast_handle,
};
use crate::{files::Entry, guest::Guest};

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        self.filesystem().filesystem_error_code(error)
    }
}

impl HostDescriptor for Guest {
    async fn advise(&mut self, handle: Resource<Descriptor>, offset: u64, length: u64, advice: Advice) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(_) => Ok(()),
            None => self.filesystem().advise(handle, offset, length, advice).await,
        }
    }

    async fn sync_data(&mut self, handle: Resource<Descriptor>) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(_) => Ok(()),
            None => self.filesystem().sync_data(handle).await,
        }
    }

    async fn sync(&mut self, handle: Resource<Descriptor>) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(_) => Ok(()),
            None => self.filesystem().sync(handle).await,
        }
    }

    async fn get_flags(&mut self, handle: Resource<Descriptor>) -> FsResult<DescriptorFlags> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => Ok(descriptor.flags),
            None => self.filesystem().get_flags(handle).await,
        }
    }

    async fn get_type(&mut self, handle: Resource<Descriptor>) -> FsResult<DescriptorType> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => Ok(get_entry_type(&descriptor.entry)),
            None => self.filesystem().get_type(handle).await,
        }
    }

    async fn set_size(&mut self, handle: Resource<Descriptor>, size: u64) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.get_file(DescriptorFlags::WRITE)?.set_size(size),
            None => self.filesystem().set_size(handle, size).await,
        }
    }

    async fn set_times(
        &mut self,
        handle: Resource<Descriptor>,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.set_modification_time(modified),
            None => self.filesystem().set_times(handle, accessed, modified).await,
        }
    }

    async fn read(&mut self, handle: Resource<Descriptor>, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => {
                let file = descriptor.get_file(DescriptorFlags::READ)?;
                Ok((file.read_at(offset, length)?, offset >= file.get_size()))
            }
            None => self.filesystem().read(handle, length, offset).await,
        }
    }

    async fn write(&mut self, handle: Resource<Descriptor>, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => {
                descriptor.get_file(DescriptorFlags::WRITE)?.write_at(offset, &bytes).map(|()| bytes.len() as u64)
            }
            None => self.filesystem().write(handle, bytes, offset).await,
        }
    }

    async fn read_directory(&mut self, handle: Resource<Descriptor>) -> FsResult<Resource<DirectoryEntryStream>> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => {
                let directory = descriptor.open_for_reading(".")?;
                self.push_resource_as(DirectoryStream { directory, previous_name: String::new() })
            }
            None => self.filesystem().read_directory(handle).await,
        }
    }

    async fn create_directory_at(&mut self, handle: Resource<Descriptor>, path: String) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.volume.create_entry(&descriptor.resolve_path(&path)?, Entry::Directory),
            None => self.filesystem().create_directory_at(handle, path).await,
        }
    }

    async fn stat(&mut self, handle: Resource<Descriptor>) -> FsResult<DescriptorStat> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => Ok(descriptor.get_stat()),
            None => self.filesystem().stat(handle).await,
        }
    }

    async fn stat_at(
        &mut self,
        handle: Resource<Descriptor>,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => Ok(descriptor.open_for_reading(&path)?.get_stat()),
            None => self.filesystem().stat_at(handle, flags, path).await,
        }
    }

    async fn set_times_at(
        &mut self,
        handle: Resource<Descriptor>,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.open_for_reading(&path)?.set_modification_time(modified),
            None => self.filesystem().set_times_at(handle, flags, path, accessed, modified).await,
        }
    }

    async fn open_at(
        &mut self,
        handle: Resource<Descriptor>,
        flags: PathFlags,
        path: String,
        mode: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Resource<Descriptor>> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => {
                let opened_descriptor = descriptor.open_path(&path, mode, access)?;
                self.push_resource_as(opened_descriptor)
            }
            None => self.filesystem().open_at(handle, flags, path, mode, access).await,
        }
    }

    async fn readlink_at(&mut self, handle: Resource<Descriptor>, path: String) -> FsResult<String> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.open_for_reading(&path).and(Err(ErrorCode::Invalid.into())),
            None => self.filesystem().readlink_at(handle, path).await,
        }
    }

    async fn remove_directory_at(&mut self, handle: Resource<Descriptor>, path: String) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.volume.remove_entry(&descriptor.resolve_path(&path)?, true),
            None => self.filesystem().remove_directory_at(handle, path).await,
        }
    }

    async fn unlink_file_at(&mut self, handle: Resource<Descriptor>, path: String) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => descriptor.volume.remove_entry(&descriptor.resolve_path(&path)?, false),
            None => self.filesystem().unlink_file_at(handle, path).await,
        }
    }

    async fn symlink_at(&mut self, handle: Resource<Descriptor>, target: String, path: String) -> FsResult<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(_) => Err(ErrorCode::Unsupported.into()),
            None => self.filesystem().symlink_at(handle, target, path).await,
        }
    }

    async fn metadata_hash(&mut self, handle: Resource<Descriptor>) -> FsResult<MetadataHashValue> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => Ok(descriptor.get_inode()),
            None => self.filesystem().metadata_hash(handle).await,
        }
    }

    async fn metadata_hash_at(
        &mut self,
        handle: Resource<Descriptor>,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => Ok(descriptor.open_for_reading(&path)?.get_inode()),
            None => self.filesystem().metadata_hash_at(handle, flags, path).await,
        }
    }

    fn read_via_stream(&mut self, handle: Resource<Descriptor>, offset: u64) -> FsResult<Resource<DynInputStream>> {
        match self.find_virtual_descriptor(&handle) {
            Some(descriptor) => {
                let stream =
                    FileStream { file: descriptor.get_file(DescriptorFlags::READ)?.clone(), position: Some(offset) };
                Ok(self.table.push::<DynInputStream>(Box::new(stream))?)
            }
            None => self.filesystem().read_via_stream(handle, offset),
        }
    }

    fn write_via_stream(&mut self, handle: Resource<Descriptor>, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        match self.find_virtual_descriptor(&handle).cloned() {
            Some(descriptor) => self.open_output_stream(&descriptor, Some(offset)),
            None => self.filesystem().write_via_stream(handle, offset),
        }
    }

    fn append_via_stream(&mut self, handle: Resource<Descriptor>) -> FsResult<Resource<DynOutputStream>> {
        match self.find_virtual_descriptor(&handle).cloned() {
            Some(descriptor) => self.open_output_stream(&descriptor, None),
            None => self.filesystem().append_via_stream(handle),
        }
    }

    async fn link_at(
        &mut self,
        old: Resource<Descriptor>,
        flags: PathFlags,
        old_path: String,
        new: Resource<Descriptor>,
        new_path: String,
    ) -> FsResult<()> {
        match (self.find_virtual_descriptor(&old), self.find_virtual_descriptor(&new)) {
            (None, None) => self.filesystem().link_at(old, flags, old_path, new, new_path).await,
            _ => Err(ErrorCode::Unsupported.into()),
        }
    }

    async fn rename_at(
        &mut self,
        old: Resource<Descriptor>,
        old_path: String,
        new: Resource<Descriptor>,
        new_path: String,
    ) -> FsResult<()> {
        match (self.find_virtual_descriptor(&old), self.find_virtual_descriptor(&new)) {
            (None, None) => self.filesystem().rename_at(old, old_path, new, new_path).await,
            (Some(old), Some(new)) if Arc::ptr_eq(&old.volume, &new.volume) => {
                old.volume.rename_entry(&old.resolve_path(&old_path)?, &new.resolve_path(&new_path)?)
            }
            _ => Err(ErrorCode::CrossDevice.into()),
        }
    }

    async fn is_same_object(
        &mut self,
        left: Resource<Descriptor>,
        right: Resource<Descriptor>,
    ) -> wasmtime::Result<bool> {
        match (self.find_virtual_descriptor(&left), self.find_virtual_descriptor(&right)) {
            (None, None) => self.filesystem().is_same_object(left, right).await,
            (Some(left), Some(right)) => Ok(left.get_inode().lower == right.get_inode().lower),
            _ => Ok(false),
        }
    }

    fn drop(&mut self, handle: Resource<Descriptor>) -> wasmtime::Result<()> {
        match self.find_virtual_descriptor(&handle) {
            Some(_) => Ok(self.table.delete::<VirtualDescriptor>(cast_handle(&handle)).map(drop)?),
            None => HostDescriptor::drop(&mut self.filesystem(), handle),
        }
    }
}
