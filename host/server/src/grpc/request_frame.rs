//! Decodes the length-prefixed frame of a gRPC request.

use bytes::{Buf as _, Bytes};
use tonic::Status;

pub(super) const FRAME_HEADER_BYTES: usize = 5;

/// Returns the first message of a request body.
pub(super) fn decode_frame(mut body: Bytes) -> Result<Bytes, Status> {
    let (Ok(is_compressed), Ok(length)) = (body.try_get_u8(), body.try_get_u32()) else {
        return Err(Status::internal("the request has no message"));
    };
    if is_compressed != 0 {
        return Err(Status::unimplemented("compressed messages are not supported"));
    }
    if length as usize > body.len() {
        return Err(Status::internal(format!("the message has {} of its {length} bytes", body.len())));
    }
    Ok(body.split_to(length as usize))
}

/// Returns the length of the first frame, and the `tenant` field if the message in `prefix` starts with it.
pub(super) fn peek_frame(mut prefix: &[u8]) -> (u64, Option<String>) {
    /// Field 1 of every request, length-delimited.
    const TENANT_KEY: u8 = 0x0a;
    let (Ok(_), Ok(length)) = (prefix.try_get_u8(), prefix.try_get_u32()) else { return (0, None) };
    let tenant = prefix.strip_prefix(&[TENANT_KEY]).and_then(|mut field| {
        let field_length = prost::decode_length_delimiter(&mut field).ok()?;
        Some(str::from_utf8(field.get(..field_length)?).ok()?.to_owned())
    });
    (FRAME_HEADER_BYTES as u64 + u64::from(length), tenant)
}
