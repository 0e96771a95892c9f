//! The `http` import.

use std::{
    pin::pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, header};
use http_body_util::Full;
use tokio::sync::OwnedSemaphorePermit;
use warren_host_outbound::{Code, Error, Result, parse_url};
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use super::{
    poll::{Operation, Pollable, Spawned},
    result::ImportResult,
};
use crate::{
    bindings::http as wit,
    guest::Guest,
    network::{
        body::GuestResponseBody,
        client::{RefusalFormat, RequestTimeouts},
        limits::{MAX_HEADER_BYTES, MAX_METHOD_BYTES, MAX_URL_BYTES},
    },
};

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    /// `Err` once the body has ended, with the error that ended it, if any.
    body: Result<(GuestResponseBody, OwnedSemaphorePermit), Option<Error>>,
    /// The result of a read that a pollable started.
    prefetched: Option<Result<Option<Vec<u8>>>>,
}

pub type PendingResponse = Spawned<Response>;

impl Response {
    /// Cancel-safe.
    async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        if let Some(chunk) = self.prefetched.take() {
            return chunk;
        }
        let chunk = match &mut self.body {
            Ok((body_reader, _)) => body_reader.read_chunk().await,
            Err(final_error) => final_error.clone().map_or(Ok(None), Err),
        };
        if !matches!(chunk, Ok(Some(_))) {
            self.body = Err(chunk.clone().err());
        }
        chunk
    }
}

impl Operation for Response {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let chunk = ready!(pin!(self.read_chunk()).poll(context));
        self.prefetched = Some(chunk);
        Poll::Ready(())
    }
}

impl Guest {
    /// Validates `request` and reserves its permit. The returned future sends it.
    fn prepare_request(&mut self, request: wit::Request) -> Result<impl Future<Output = Result<Response>> + use<>> {
        let timeout = request.timeout_ms.map(|millis| Duration::from_millis(millis.into()));
        let timeouts = RequestTimeouts { first_byte: timeout, between_bytes: timeout };
        let outbound = self.get_outbound_client().clone();
        let permit = outbound.acquire_permit(request.body.len())?;
        let request = build_http_request(request)?;
        Ok(async move {
            let (head, body_reader) =
                outbound.send_request(request, timeouts, RefusalFormat::Error).await?.into_parts();
            let to_text_pair = |(name, value): (&HeaderName, &HeaderValue)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
            };
            Ok(Response {
                status: head.status.as_u16(),
                headers: head.headers.iter().map(to_text_pair).collect(),
                body: Ok((body_reader, permit)),
                prefetched: None,
            })
        })
    }
}

fn build_http_request(
    wit::Request { method, url, headers, body, .. }: wit::Request,
) -> Result<http::Request<Full<Bytes>>> {
    /// The per-header overhead that HTTP/2 adds to the size of a header list.
    const HEADER_OVERHEAD_BYTES: usize = 32;
    let header_bytes: usize =
        headers.iter().map(|(name, value)| name.len() + value.len() + HEADER_OVERHEAD_BYTES).sum();
    for (field_name, length, limit) in [
        ("method", method.len(), MAX_METHOD_BYTES),
        ("URL", url.len(), MAX_URL_BYTES),
        ("headers", header_bytes, MAX_HEADER_BYTES),
    ] {
        if length > limit {
            return Err(Code::Limit.with_message(format_args!(
                "the size of the request's {field_name} is {length} bytes; the limit is {limit} bytes"
            )));
        }
    }
    let length = body.len();
    let mut request = http::Request::new(Full::new(body.into()));
    *request.uri_mut() = parse_url(&url)?;
    *request.method_mut() = Method::try_from(method.trim().to_ascii_uppercase().as_str())
        .map_err(|_| Code::Invalid.with_message(format_args!("{method:?} is not an HTTP method")))?;
    for (name, value) in headers {
        let create_header_error =
            || Code::Invalid.with_message(format_args!("the header {name:?} has characters that HTTP does not allow"));
        let name = HeaderName::try_from(&name).map_err(|_| create_header_error())?;
        // The host sets the framing headers and `Host`.
        if !DEFAULT_FORBIDDEN_HEADERS.contains(&name) && name != header::CONTENT_LENGTH {
            request.headers_mut().append(name, HeaderValue::try_from(value).map_err(|_| create_header_error())?);
        }
    }
    if [Method::POST, Method::PUT, Method::PATCH].contains(request.method()) {
        request.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    }
    Ok(request)
}

impl wit::Host for Guest {
    async fn send(&mut self, request: wit::Request) -> ImportResult<Resource<Response>> {
        let response = async { self.prepare_request(request)?.await }.await;
        self.push_result(response)
    }

    async fn begin(&mut self, request: wit::Request) -> ImportResult<Resource<PendingResponse>> {
        let pending = self.prepare_request(request).map(Spawned::new);
        self.push_result(pending)
    }
}

impl wit::HostPendingResponse for Guest {
    async fn wait(&mut self, pending: Resource<PendingResponse>) -> ImportResult<Resource<Response>> {
        let response = self.table.get_mut(&pending)?.take_result().await;
        self.push_result(response)
    }

    async fn subscribe(&mut self, pending: Resource<PendingResponse>) -> wasmtime::Result<Resource<Pollable>> {
        self.create_pollable(&pending)
    }

    async fn drop(&mut self, pending: Resource<PendingResponse>) -> wasmtime::Result<()> {
        Ok(self.table.delete(pending).map(drop)?)
    }
}

impl wit::HostResponse for Guest {
    async fn status(&mut self, response: Resource<Response>) -> wasmtime::Result<u16> {
        Ok(self.table.get(&response)?.status)
    }

    async fn headers(&mut self, response: Resource<Response>) -> wasmtime::Result<Vec<(String, String)>> {
        Ok(self.table.get(&response)?.headers.clone())
    }

    async fn read(&mut self, response: Resource<Response>) -> ImportResult<Option<Vec<u8>>> {
        Ok(self.table.get_mut(&response)?.read_chunk().await.map_err(Into::into))
    }

    async fn subscribe(&mut self, response: Resource<Response>) -> wasmtime::Result<Resource<Pollable>> {
        self.create_pollable(&response)
    }

    async fn drop(&mut self, response: Resource<Response>) -> wasmtime::Result<()> {
        Ok(self.table.delete(response).map(drop)?)
    }
}
