//! gRPC framing: each message has a compression flag and a length prefix, and trailers with a status end the response.
//!
//! A request is already buffered, so tonic's streaming codec would only add buffers and copies.

use std::convert::Infallible;

use bytes::{Buf as _, BufMut as _, Bytes};
use futures::{Stream, StreamExt as _, stream};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::Frame;
use http_body_util::StreamBody;
use prost::Message;
use tonic::Status;
use warren_host_a2a::{self as a2a, ErrorKind};

use super::status::to_status;
use crate::response::{self, Response};

pub(super) const MEDIA_TYPE: &str = "application/grpc";

const FRAME_HEADER_BYTES: usize = 5;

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

pub(super) fn encode_frame(message: &impl Message, output: &mut Vec<u8>) -> a2a::Result<()> {
    let length = message.encoded_len();
    let declared_length = u32::try_from(length)
        .map_err(|_| ErrorKind::TooLarge.with_message("the response is over gRPC's limit of 4 GiB"))?;
    output.reserve(FRAME_HEADER_BYTES + length);
    output.put_u8(0);
    output.put_u32(declared_length);
    message.encode_raw(output);
    Ok(())
}

fn create_trailers(result: Result<(), Status>) -> Frame<Bytes> {
    let mut trailers = HeaderMap::new();
    match result {
        Ok(()) => drop(trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"))),
        // Cannot fail: `add_header` percent-encodes the message itself.
        Err(status) => drop(status.add_header(&mut trailers)),
    }
    Frame::trailers(trailers)
}

fn create_response(frames: impl Stream<Item = Frame<Bytes>> + Send + 'static) -> Response {
    response::from_body(
        StatusCode::OK,
        MEDIA_TYPE,
        response::box_body(StreamBody::new(frames.map(Ok::<_, Infallible>))),
    )
}

pub(super) fn create_error_response(status: Status) -> Response {
    status.into_http::<()>().map(|()| response::from_status(StatusCode::OK).into_body())
}

pub(super) fn create_unary_response(message: &impl Message) -> a2a::Result<Response> {
    let mut framed = Vec::new();
    encode_frame(message, &mut framed)?;
    Ok(create_response(stream::iter([Frame::data(framed.into()), create_trailers(Ok(()))])))
}

/// The chunks concatenate to framed messages. The first error ends the response.
pub(super) fn create_stream_response(chunks: impl Stream<Item = a2a::Result<Bytes>> + Send + 'static) -> Response {
    create_response(stream::unfold(Some(chunks.boxed()), async |chunks| {
        let mut chunks = chunks?;
        Some(match chunks.next().await.transpose() {
            Ok(Some(chunk)) => (Frame::data(chunk), Some(chunks)),
            last_item => (create_trailers(last_item.map(drop).map_err(|error| to_status(&error))), None),
        })
    }))
}
