//! Handles one gRPC call. The request body is buffered under the same limits as in the other bindings.

use http::{Method, StatusCode, header};
use tonic::Status;
use warren_host_a2a::{self as a2a, Error, Operation, Version};
use warren_host_core::RequestContext;

use super::{
    codec::{GrpcEncoder, ProtobufRequest},
    field_limit, framing,
    status::to_status,
};
use crate::{
    admission::admit_caller,
    base::Base,
    body::RequestBody,
    dispatcher::Dispatcher,
    request::Request,
    response::{self, Response},
};

pub(crate) const SERVICE_NAME: &str = a2a_pb::a2a_service_server::SERVICE_NAME;

enum CallError {
    /// The request is not a well-formed call of the service.
    Malformed(Status),
    Failed(Error),
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) async fn handle_request(dispatcher: &Dispatcher, request: &Request, body: RequestBody) -> Response {
    if request.head.method != Method::POST {
        return response::reject_method(&request.head.method, "POST");
    }
    if !matches!(request.get_header(header::CONTENT_TYPE), Some(framing::MEDIA_TYPE | "application/grpc+proto")) {
        let message = "Send application/grpc over HTTP/2.\n";
        return response::from_bytes(StatusCode::UNSUPPORTED_MEDIA_TYPE, "text/plain", message);
    }
    match execute_call(dispatcher, request, body).await {
        Ok(response) => response,
        Err(CallError::Malformed(status)) => framing::create_error_response(status),
        Err(CallError::Failed(error)) => {
            let mut response = framing::create_error_response(to_status(&error));
            response.extensions_mut().insert(error.kind);
            response
        }
    }
}

async fn execute_call(
    dispatcher: &Dispatcher,
    request: &Request,
    mut body: RequestBody,
) -> Result<Response, CallError> {
    let early_admission = match body.read_prefix().await?.map(framing::peek_frame) {
        Some((length, tenant_field)) => {
            body.set_expected_length(length);
            Box::pin(admit_early(request, tenant_field)).await?
        }
        None => None,
    };
    let message = framing::decode_frame(body.read_bytes().await?).map_err(CallError::Malformed)?;
    let method_name = request.path().splitn(3, '/').nth(2).unwrap_or_default();
    let Some((operation, Version::V1)) = Operation::from_method_name(method_name) else {
        return Err(CallError::Malformed(Status::unimplemented("the service has no such method")));
    };
    field_limit::check_field_count(operation, &message)?;
    let decoded = ProtobufRequest::decode(operation, message)
        .map_err(|error| CallError::Malformed(Status::internal(error.to_string())))?;
    let context = match early_admission {
        Some((tenant_field, context)) if tenant_field == decoded.tenant() => context,
        _ => admit_caller(request, Base::from_tenant_field(decoded.tenant())).await?,
    };
    request.require_version(Version::V1)?;
    Ok(dispatcher.dispatch(request, &context, decoded.into_operation()?, &GrpcEncoder).await?)
}

/// Admits a large request before the rest of its body is read, so that the body counts toward its tenant's share.
///
/// Encoders write `tenant` first, and omit it for the default tenant. But it may come later in the message, so a
/// failure without `tenant_field` is not final.
async fn admit_early(request: &Request, tenant_field: Option<String>) -> a2a::Result<Option<(String, RequestContext)>> {
    let result = admit_caller(request, Base::from_tenant_field(tenant_field.as_deref().unwrap_or_default())).await;
    match tenant_field {
        Some(tenant_field) => Ok(Some((tenant_field, result?))),
        None => Ok(result.ok().map(|context| (String::new(), context))),
    }
}
