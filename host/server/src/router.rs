//! Runs an axum router behind the server's own request handling, which applies body limits, CORS, tracing and metrics
//! to every endpoint.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    extract::{FromRequest, FromRequestParts, Path},
    response::IntoResponse,
};
use http::{StatusCode, Uri, header, request::Parts, uri::PathAndQuery};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tower::ServiceExt as _;
use warren_host_a2a::{Error, ErrorKind};

use crate::{
    body::RequestBody,
    request::Request,
    response::{self, Response},
};

pub(crate) struct HttpRouter(Router);

/// The body is passed as an extension, so that an unread one is still drained when a route rejects the request.
/// Extensions must be `Clone`, which a body is not.
#[derive(Clone)]
struct BodySlot(Arc<Mutex<Option<RequestBody>>>);

impl HttpRouter {
    pub fn new(routes: Router) -> Self {
        // `with_state` builds the route services once, instead of on each request.
        Self(routes.with_state(()))
    }

    /// Routes by method and path, ignoring trailing slashes. Handlers get the original as `Extension<Arc<Request>>`.
    pub async fn handle_request(&self, request: &Request, body: RequestBody) -> Response {
        let mut routed_request = http::Request::new(axum::body::Body::empty());
        *routed_request.method_mut() = request.head.method.clone();
        let path = Some(request.path().trim_end_matches('/')).filter(|path| !path.is_empty());
        *routed_request.uri_mut() =
            path.and_then(|path| PathAndQuery::try_from(path).ok()).map(Uri::from).unwrap_or_default();
        routed_request.extensions_mut().insert(Arc::new(request.clone()));
        routed_request.extensions_mut().insert(BodySlot(Arc::new(Mutex::new(Some(body)))));

        let Ok::<_, Infallible>(mut response) = self.0.clone().oneshot(routed_request).await;
        if response.status() == StatusCode::NOT_MODIFIED {
            // axum sets a length of 0, which RFC 9110, section 8.6, forbids here.
            response.headers_mut().remove(header::CONTENT_LENGTH);
        }
        response.map(response::box_body)
    }
}

/// An error that a handler or extractor returns, rendered as `google.rpc.Status` JSON.
pub(crate) struct HandlerError(Error);

pub(crate) type HandlerResult<T = Response> = Result<T, HandlerError>;

impl<E: Into<Error>> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for HandlerError {
    fn into_response(self) -> axum::response::Response {
        response::from_error(&self.0).into_response()
    }
}

impl<S: Sync> FromRequest<S> for RequestBody {
    type Rejection = HandlerError;

    async fn from_request(request: axum::extract::Request, _: &S) -> HandlerResult<Self> {
        let body = request.extensions().get::<BodySlot>().and_then(|slot| slot.0.lock().take());
        Ok(body.ok_or(ErrorKind::Internal)?)
    }
}

/// [`Path`] with a JSON rejection.
pub(crate) struct PathParams<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for PathParams<T> {
    type Rejection = HandlerError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> HandlerResult<Self> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(params)) => Ok(Self(params)),
            Err(rejection) => Err(ErrorKind::InvalidParams.with_message(rejection.body_text()).into()),
        }
    }
}
