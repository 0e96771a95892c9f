//! Routes `wasi:http` requests through the sandbox's outbound client.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt as _, StreamBody};
use tracing::Instrument as _;
use warren_host_outbound::{self as outbound, Code};
use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks};

use super::{
    client::{OutboundClient, RefusalFormat, RequestTimeouts},
    limits::MAX_HEADER_BYTES,
};
use crate::{log_level::LogLevel, stdio::GuestLog};

/// Bounds the body bytes that the host buffers for a request that is never sent.
const BODY_CHUNK_BYTES: usize = 64 << 10;

pub struct WasiHttpState {
    context: WasiHttpCtx,
    hooks: Hooks,
}

impl WasiHttpState {
    pub fn new(outbound: OutboundClient, log: Arc<GuestLog>) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        Self { context, hooks: Hooks { outbound, log } }
    }

    pub fn create_view<'a>(&'a mut self, table: &'a mut ResourceTable) -> WasiHttpCtxView<'a> {
        WasiHttpCtxView { hooks: &mut self.hooks, table, ctx: &mut self.context }
    }
}

#[derive(Clone)]
struct Hooks {
    outbound: OutboundClient,
    log: Arc<GuestLog>,
}

type BackgroundFuture = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: BackgroundFuture,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, BackgroundFuture), Error>> + Send> {
        let hooks = self.clone();
        let exchange = async move {
            let response = hooks.forward_request(request, options.unwrap_or_default()).await;
            let response = response.map_err(|error| report_error(&hooks.log, error))?;
            Ok((response, Box::new(async { Ok(()) }) as BackgroundFuture))
        };
        Box::new(exchange.in_current_span())
    }

    /// The egress client sets `Host` or `:authority`.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK_BYTES
    }
}

impl Hooks {
    async fn forward_request(
        &self,
        request: http::Request<WasiBody>,
        options: RequestOptions,
    ) -> outbound::Result<http::Response<WasiBody>> {
        let request = request.map(|body| DrainingBody(body).boxed_unsync());
        let permit = self.outbound.acquire_permit(0)?;
        let timeouts =
            RequestTimeouts { first_byte: options.first_byte_timeout, between_bytes: options.between_bytes_timeout };
        let response = self.outbound.send_request(request, timeouts, RefusalFormat::Response(&self.log)).await?;
        Ok(response.map(|body_reader| {
            let state = (body_reader, permit, self.log.clone());
            let frames = futures::stream::try_unfold(state, async |(mut body_reader, permit, log)| {
                let chunk = body_reader.read_chunk().await.map_err(|error| report_error(&log, error))?;
                Ok(chunk.map(|chunk| (Frame::data(Bytes::from(chunk)), (body_reader, permit, log))))
            });
            StreamBody::new(frames).boxed_unsync()
        }))
    }
}

/// A request body that is drained if the request ends early. A write to a closed body aborts StarlingMonkey before it
/// receives the request's error.
struct DrainingBody(WasiBody);

impl Body for DrainingBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for DrainingBody {
    fn drop(&mut self) {
        let mut remaining_body = std::mem::take(&mut self.0);
        // The task ends when the guest drops the body, at the latest when the sandbox is destroyed.
        tokio::spawn(async move { while let Some(Ok(_)) = remaining_body.frame().await {} });
    }
}

/// WASI error codes have no message, so this logs the cause and the relevant setting.
fn report_error(log: &GuestLog, error: outbound::Error) -> Error {
    let _ = log.write_line(LogLevel::Warn, &format!("wasi:http: {error}"));
    match error.code {
        Code::Denied => Error::HttpRequestDenied,
        Code::Limit => Error::ConnectionLimitReached,
        Code::Timeout => Error::ConnectionReadTimeout,
        Code::Invalid | Code::NotFound | Code::Unavailable => Error::InternalError(Some(error.message)),
    }
}
