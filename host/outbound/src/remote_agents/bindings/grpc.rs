//! The gRPC binding, as HTTP/2 requests through the egress client.

use bytes::{Buf as _, BufMut as _, Bytes, BytesMut};
use futures::StreamExt as _;
use http::{HeaderMap, HeaderValue, Method, Request, Response, header};
use http_body_util::BodyExt as _;
use percent_encoding::percent_decode;
use serde_json::value::RawValue;
use warren_host_a2a::{
    Operation, Version,
    client::{transcode_request, transcode_response},
};
use warren_host_config::Size;

use super::reply::{MAX_OUTPUT_BYTES, Reply, ReplyStream, classify_status};
use crate::{
    egress::body::ResponseBody,
    error::{Code, Error, Result},
    json_api::{self, build_invalid_response_error},
    redact::Redactor,
    remote_agents::interface::AgentInterface,
};

const MEDIA_TYPE: &str = "application/grpc";
/// A compression flag and a 32-bit length.
const FRAME_HEADER_BYTES: usize = 5;
/// Indexed by status code.
const STATUS_NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

pub fn build_request(interface: &AgentInterface, operation: Operation, params: &RawValue) -> Result<Request<Bytes>> {
    let version = interface.dialect.version();
    let build_error = |error: &dyn std::error::Error| {
        Code::Invalid.with_message(format_args!("the request cannot be encoded as protobuf: {error}"))
    };
    let message = transcode_request(version, operation, params.get()).map_err(|error| build_error(&error))?;
    let mut body = Vec::with_capacity(FRAME_HEADER_BYTES + message.len());
    body.put_u8(0);
    body.put_u32(message.len().try_into().map_err(|error| build_error(&error))?);
    body.extend(message);

    let package = if version == Version::V1 { "lf.a2a.v1" } else { "a2a.v1" };
    // The methods that the client calls have their 1.0 names in both services.
    let method = operation.get_method_name(Version::V1).unwrap_or_default();
    let mut url = interface.url.clone();
    url.set_path(&format!("/{package}.A2AService/{method}"));
    let mut request = json_api::build_request(Method::POST, url.as_str(), None, body)?;
    *request.version_mut() = http::Version::HTTP_2;
    let headers = request.headers_mut();
    headers.remove(header::ACCEPT);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    headers.insert(header::TE, HeaderValue::from_static("trailers"));
    headers.insert("grpc-accept-encoding", HeaderValue::from_static("identity"));
    Ok(request)
}

pub fn read_replies(
    response: Response<ResponseBody>,
    version: Version,
    operation: Operation,
    redactor: Redactor,
) -> Result<ReplyStream> {
    // A response without messages may have its status in the headers.
    if let Some((_, error)) = parse_error_status(response.headers(), &redactor) {
        return Err(error);
    }
    let media_type = response.headers().get(header::CONTENT_TYPE);
    if !media_type.is_some_and(|value| value.as_bytes().starts_with(MEDIA_TYPE.as_bytes())) {
        return Err(build_invalid_response_error(format_args!("its Content-Type is not {MEDIA_TYPE}")));
    }
    let reader = ReplyReader { body: response.into_body(), buffer: BytesMut::new(), version, operation, redactor };
    let read_next = async |mut reader: ReplyReader| Ok(reader.read_reply().await?.map(|reply| (reply, reader)));
    Ok(futures::stream::try_unfold(reader, read_next).boxed())
}

/// Returns the status name and the error, unless the status is absent or `OK`.
fn parse_error_status(headers: &HeaderMap, redactor: &Redactor) -> Option<(&'static str, Error)> {
    let status = headers.get("grpc-status").filter(|status| *status != "0")?;
    let name =
        status.to_str().ok().and_then(|code| STATUS_NAMES.get(code.parse::<usize>().ok()?)).unwrap_or(&"UNKNOWN");
    let message = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
    let message = json_api::extract_error_message(&percent_decode(message).decode_utf8_lossy().into(), redactor);
    let separator = if message.is_empty() { "" } else { ": " };
    Some((name, classify_status(name).with_message(format_args!("gRPC {name}{separator}{message}"))))
}

struct ReplyReader {
    body: ResponseBody,
    buffer: BytesMut,
    version: Version,
    operation: Operation,
    redactor: Redactor,
}

impl ReplyReader {
    async fn read_reply(&mut self) -> Result<Option<Reply>> {
        loop {
            if let Some(message) = self.take_message()? {
                let json = transcode_response(self.version, self.operation, &message, MAX_OUTPUT_BYTES)?;
                return Ok(Some(Reply::Result(json)));
            }
            let frame = self.body.frame().await.transpose()?;
            let frame = frame.ok_or_else(|| build_invalid_response_error("it ended without `grpc-status`"))?;
            match frame.into_data() {
                Ok(data) => self.buffer.extend_from_slice(&data),
                Err(frame) => return self.handle_trailers(&frame.into_trailers().unwrap_or_default()),
            }
        }
    }

    fn handle_trailers(&self, trailers: &HeaderMap) -> Result<Option<Reply>> {
        match parse_error_status(trailers, &self.redactor) {
            // Proxies and stopping servers report a lost connection with this status.
            Some(("UNAVAILABLE", error)) => Err(error),
            Some((_, error)) => Ok(Some(Reply::Error(error))),
            None if self.buffer.is_empty() => Ok(None),
            None => Err(build_invalid_response_error("its last gRPC message is truncated")),
        }
    }

    /// Removes the first message from the buffer, if it is complete.
    fn take_message(&mut self) -> Result<Option<BytesMut>> {
        let Some(&[compression_flag, ref length @ ..]) = self.buffer.first_chunk::<FRAME_HEADER_BYTES>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(*length) as usize;
        if compression_flag != 0 {
            return Err(build_invalid_response_error("a gRPC message is compressed, which the request did not allow"));
        }
        if length > MAX_OUTPUT_BYTES {
            let limit = Size(MAX_OUTPUT_BYTES as u64);
            return Err(Code::Limit.with_message(format_args!("a gRPC message is larger than the limit of {limit}")));
        }
        if self.buffer.len() < FRAME_HEADER_BYTES + length {
            return Ok(None);
        }
        self.buffer.advance(FRAME_HEADER_BYTES);
        Ok(Some(self.buffer.split_to(length)))
    }
}
