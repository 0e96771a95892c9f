//! An OTLP collector, which decodes only the fields that tests read.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse as _,
};
use prost::Message;
use tokio::{net::TcpListener, task::JoinSet};

const GRPC_PREFIX_BYTES: usize = 5;

#[derive(Message)]
struct ExportRequest {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<ResourceSpans>,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<ScopeSpans>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Clone, Message)]
pub struct Span {
    #[prost(bytes, tag = "1")]
    trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    span_id: Vec<u8>,
    #[prost(bytes, tag = "4")]
    parent_id: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    /// Includes the attributes of the span's resource.
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Attribute>,
    #[prost(message, required, tag = "15")]
    status: Status,
}

#[derive(Clone, Message)]
struct Status {
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Clone, Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: AnyValue,
}

#[derive(Clone, Message)]
struct AnyValue {
    #[prost(string, tag = "1")]
    text: String,
}

impl Span {
    pub fn get_trace_id(&self) -> String {
        hex::encode(&self.trace_id)
    }

    pub fn get_span_id(&self) -> String {
        hex::encode(&self.span_id)
    }

    pub fn get_parent_id(&self) -> String {
        hex::encode(&self.parent_id)
    }

    pub fn get_attribute(&self, key: &str) -> &str {
        self.attributes.iter().find(|attribute| attribute.key == key).map_or("", |attribute| &attribute.value.text)
    }

    pub fn has_failed(&self) -> bool {
        self.status.code == 2
    }
}

#[derive(Default)]
struct ReceivedExports {
    spans: Vec<Span>,
    /// The headers of the latest export request.
    headers: HeaderMap,
}

pub struct Collector {
    pub url: String,
    received: Arc<Mutex<ReceivedExports>>,
    _server: JoinSet<()>,
}

impl Collector {
    pub async fn start() -> Self {
        let received = Arc::<Mutex<ReceivedExports>>::default();
        let shared = received.clone();
        let app = Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let is_grpc = uri.path() == "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
            if uri.path() != "/v1/traces" && !is_grpc {
                return StatusCode::FORBIDDEN.into_response();
            }
            let body = if is_grpc { body.slice(GRPC_PREFIX_BYTES..) } else { body };
            let mut received = shared.lock().unwrap();
            received.headers = headers;
            for ResourceSpans { resource, scopes } in ExportRequest::decode(&*body).unwrap().resources {
                for mut span in scopes.into_iter().flat_map(|scope| scope.spans) {
                    span.attributes.extend(resource.attributes.clone());
                    received.spans.push(span);
                }
            }
            if is_grpc { [("grpc-status", "0")].into_response() } else { StatusCode::OK.into_response() }
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, app).await.unwrap() });
        Self { url, received, _server: server }
    }

    pub fn get_spans(&self) -> Vec<Span> {
        self.received.lock().unwrap().spans.clone()
    }

    pub fn get_headers(&self) -> HeaderMap {
        self.received.lock().unwrap().headers.clone()
    }
}
