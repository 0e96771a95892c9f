//! One request through standard `wasi:http`.

use std::io::Read;

use warren_sdk::{HostError, Result, http::Request};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme};

type Headers = Vec<(String, String)>;

/// Returns the status, headers and body. A WASI error code becomes a [`HostError`] with the code `wasi`.
pub fn send_request(request: &Request) -> Result<(u16, Headers, Vec<u8>)> {
    let (scheme, remainder) = request.url.split_once("://").ok_or("the URL has no scheme")?;
    let (authority, path) = remainder.split_at(remainder.find('/').unwrap_or(remainder.len()));
    let scheme = match scheme {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        other => Scheme::Other(other.into()),
    };
    let method = match request.method.as_str() {
        "GET" => Method::Get,
        "POST" => Method::Post,
        other => Method::Other(other.into()),
    };
    let headers: Vec<_> = request.headers.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();

    let outgoing = OutgoingRequest::new(Fields::from_list(&headers)?);
    outgoing.set_method(&method).map_err(|()| "bad method")?;
    outgoing.set_scheme(Some(&scheme)).map_err(|()| "bad scheme")?;
    outgoing.set_authority(Some(authority)).map_err(|()| "bad authority")?;
    outgoing.set_path_with_query(Some(if path.is_empty() { "/" } else { path })).map_err(|()| "bad path")?;
    let options = RequestOptions::new();
    let timeout = request.timeout_ms.map(|milliseconds| u64::from(milliseconds) * 1_000_000);
    options.set_first_byte_timeout(timeout).map_err(|()| "bad timeout")?;

    let body = outgoing.body().map_err(|()| "no body")?;
    let pending = outgoing_handler::handle(outgoing, Some(options)).map_err(to_host_error)?;
    let stream = body.write().map_err(|()| "no body stream")?;
    // A refused request closes its body; the reason comes with the response.
    let is_written = request.body.chunks(4096).all(|chunk| stream.blocking_write_and_flush(chunk).is_ok());
    drop(stream);
    let finish_result = OutgoingBody::finish(body, None);

    pending.subscribe().block();
    let response =
        pending.get().ok_or("no response")?.map_err(|()| "response already taken")?.map_err(to_host_error)?;
    if is_written {
        finish_result.map_err(to_host_error)?;
    }
    let entries = response.headers().entries();
    let headers = entries.into_iter().map(|(name, value)| (name, String::from_utf8_lossy(&value).into())).collect();
    let incoming = response.consume().map_err(|()| "body already taken")?;
    let mut content = Vec::new();
    incoming.stream().map_err(|()| "body stream already taken")?.read_to_end(&mut content)?;
    Ok((response.status(), headers, content))
}

fn to_host_error(code: ErrorCode) -> HostError {
    HostError::new("wasi", format!("{code:?}"))
}
