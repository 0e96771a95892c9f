//! Sends an OTLP/HTTP export request as a unary gRPC call. Both carry the same protobuf message.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response, Version, header};
use warren_host_outbound::{Code, EgressClient, EgressPolicy, Result};

const MAX_RESPONSE_BYTES: usize = 64 << 10;

/// Returns the equivalent HTTP response, without a body.
pub(super) async fn send_export_request(
    egress: &EgressClient,
    request: Request<Bytes>,
    timeout: Duration,
) -> Result<Response<Bytes>> {
    let length = u32::try_from(request.body().len()).map_err(|error| Code::Limit.with_message(error))?;
    let mut request = request.map(|message| [&[0][..], &length.to_be_bytes(), &message].concat());
    *request.version_mut() = Version::HTTP_2;
    request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    request.headers_mut().insert(header::TE, HeaderValue::from_static("trailers"));
    let (parts, body) = egress.send(EgressPolicy::Unrestricted, request, timeout).await?.into_parts();
    if parts.status.is_success() {
        let trailers = body.read_trailers(MAX_RESPONSE_BYTES).await?;
        // A response without a message has its status in the headers.
        check_grpc_status(trailers.as_ref().unwrap_or(&parts.headers))?;
    }
    Ok(Response::from_parts(parts, Bytes::new()))
}

fn check_grpc_status(headers: &HeaderMap) -> Result<()> {
    let get_text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match get_text("grpc-status") {
        Some("0") => Ok(()),
        Some(status) => Err(Code::Unavailable.with_message(format_args!(
            "the collector returned gRPC status {status}: {:.200}",
            get_text("grpc-message").unwrap_or_default()
        ))),
        None => Err(Code::Unavailable.with_message("the collector's response has no gRPC status")),
    }
}
