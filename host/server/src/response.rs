//! Constructors for HTTP responses.

use bytes::Bytes;
use futures::{Stream, TryStreamExt as _};
use http::{HeaderValue, Method, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt as _, Either, Full, StreamBody, combinators::UnsyncBoxBody};
use serde::Serialize;
use warren_host_a2a::{self as a2a, Error, ErrorKind, Version};

use crate::{
    admin_api::ErrorResponse,
    paged::PagedBody,
    request::{EXTENSIONS_HEADER, EXTENSIONS_HEADER_V03},
};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Body = Either<Full<Bytes>, UnsyncBoxBody<Bytes, BoxError>>;
pub(crate) type Response = http::Response<Body>;

pub(crate) const JSON_MEDIA_TYPE: &str = "application/json";

/// Serializes as `{}`.
#[derive(Serialize)]
pub(crate) struct EmptyObject {}

pub(crate) fn from_bytes(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    from_body(status, content_type, Either::Left(Full::new(body.into())))
}

pub(crate) fn from_status(status: StatusCode) -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

pub(crate) fn from_body(status: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn box_body<B>(body: B) -> Body
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    Either::Right(body.map_err(Into::into).boxed_unsync())
}

/// An error in `chunks` aborts the response, so that the client cannot mistake it for a complete one.
pub(crate) fn from_chunks(
    content_type: &'static str,
    chunks: impl Stream<Item = a2a::Result<Bytes>> + Send + 'static,
) -> Response {
    from_body(StatusCode::OK, content_type, box_body(StreamBody::new(chunks.map_ok(Frame::data))))
}

pub(crate) fn from_paged_json(body: PagedBody) -> Response {
    let byte_count = body.byte_count();
    let mut response = from_chunks(JSON_MEDIA_TYPE, body.into_stream());
    response.headers_mut().insert(header::CONTENT_LENGTH, byte_count.into());
    response
}

pub(crate) fn from_json(status: StatusCode, value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(1024);
    match serde_json::to_writer(&mut body, value) {
        Ok(()) => from_bytes(status, JSON_MEDIA_TYPE, body),
        Err(_) => from_error(&ErrorKind::Internal.into()),
    }
}

/// Encodes `value` as a response with status 200.
pub(crate) fn encode_json(value: &impl Serialize) -> Response {
    from_json(StatusCode::OK, value)
}

pub(crate) fn from_error(error: &Error) -> Response {
    from_error_with_status(error.kind.http_status(), error)
}

/// For an error that has a more specific status in HTTP than in A2A.
pub(crate) fn from_error_with_status(status: StatusCode, error: &Error) -> Response {
    let mut body = ErrorResponse::from(error);
    body.error.code = status.as_u16();
    with_error_headers(from_json(status, &body), error)
}

pub(crate) fn from_result(result: a2a::Result<Response>) -> Response {
    result.unwrap_or_else(|error| from_error(&error))
}

/// A 405 response, with `allowed_methods` as its `Allow` header.
pub(crate) fn reject_method(method: &Method, allowed_methods: &'static str) -> Response {
    let error =
        ErrorKind::MethodNotFound.with_message(format_args!("this path allows {allowed_methods}, not {method}"));
    let mut response = from_error_with_status(StatusCode::METHOD_NOT_ALLOWED, &error);
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed_methods));
    response
}

/// Adds `Retry-After` and `WWW-Authenticate` where they apply, and attaches the error kind for metrics and traces.
pub(crate) fn with_error_headers(mut response: Response, error: &Error) -> Response {
    if let Some(seconds) = error.get_retry_after_seconds() {
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    if error.kind == ErrorKind::Unauthenticated {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"warren\""));
    }
    response.extensions_mut().insert(error.kind);
    response
}

/// Adds the header that lists the activated A2A extensions, if there are any.
pub(crate) fn with_extensions_header(mut response: Response, version: Version, extensions: &[String]) -> Response {
    if !extensions.is_empty()
        && let Ok(value) = HeaderValue::try_from(extensions.join(", "))
    {
        let name = if version == Version::V03 { EXTENSIONS_HEADER_V03 } else { EXTENSIONS_HEADER };
        response.headers_mut().insert(name, value);
    }
    response
}
