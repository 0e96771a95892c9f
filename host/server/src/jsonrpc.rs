//! The JSON-RPC binding, for A2A 1.0 and 0.3.

use http::StatusCode;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use warren_host_a2a::{
    self as a2a, Error, ErrorKind, ListPushConfigsRequest, ObjectOnly, Operation, PushConfigRef, SendMessageRequest,
    TaskEventRef, TaskRef, Version, decode_request,
    jsonrpc::{self, RawRequest, RequestId},
    v03,
};
use warren_host_core::RequestContext;

use crate::{
    base::Base,
    body::{self, RequestBody},
    dispatcher::{Dispatcher, OperationRequest},
    draft_filter,
    output::{OperationOutput, OutputEncoder},
    paged::{Envelope, TaskFormat},
    request::Request,
    response::{self, EmptyObject, Response},
    sse,
};

#[allow(clippy::large_enum_variant, reason = "the large variant is the common one")]
enum Params<'a> {
    Json(&'a str),
    /// Decoded together with the envelope.
    Send(SendMessageRequest),
}

/// Encodes the responses to one request. Its fields are filled in as the request is decoded, so that an error response
/// uses whatever is known by then.
#[derive(Clone)]
struct ResponseEncoder {
    id: Option<RequestId>,
    version: Version,
    is_streaming: bool,
    omits_drafts: bool,
}

/// `context` is the result of authentication, whose failure is also reported as a JSON-RPC error.
pub(crate) async fn handle_request(
    dispatcher: &Dispatcher,
    request: &Request,
    base: Base<'_>,
    context: a2a::Result<RequestContext>,
    body: RequestBody,
) -> Response {
    let mut encoder = ResponseEncoder { id: None, version: Version::V1, is_streaming: false, omits_drafts: false };
    let result = async {
        let mut context = context?;
        request.check_json_content_type()?;
        // The body is freed before dispatch, because it may be large and the task may run for long.
        let operation = decode_body(&body.read_bytes().await?, request, base, &mut encoder)?;
        context.version = encoder.version;
        dispatcher.dispatch(request, &context, operation, &encoder).await
    };
    let result = result.await;
    result.unwrap_or_else(|error| encoder.encode_failure(&error))
}

fn decode_body(
    body: &[u8],
    request: &Request,
    base: Base<'_>,
    encoder: &mut ResponseEncoder,
) -> a2a::Result<OperationRequest> {
    let envelope = parse_envelope(body::decode_utf8(body)?, request)?;
    encoder.id = envelope.parse_id()?;
    let (operation, version) = resolve_method(&envelope, request)?;
    encoder.version = version;
    encoder.is_streaming = operation.is_streaming();
    encoder.omits_drafts = encoder.is_streaming && !draft_filter::accepts_drafts(request, version);
    match envelope.params.unwrap_or(Params::Json("{}")) {
        Params::Send(params) if operation.is_streaming() => Ok(OperationRequest::SendStreamingMessage(params)),
        Params::Send(params) => Ok(OperationRequest::SendMessage(params)),
        Params::Json(params) => {
            base.check_tenant_param(params)?;
            match version {
                Version::V1 => decode_params(operation, params),
                Version::V03 => decode_v03_params(operation, params),
            }
        }
    }
}

fn parse_envelope<'a>(text: &'a str, request: &Request) -> a2a::Result<RawRequest<'a, Params<'a>>> {
    if text.trim_start().starts_with('{') {
        let send_envelope = match request.parse_version() {
            Ok(Version::V1) => try_parse_send::<SendMessageRequest>(text, request),
            Ok(Version::V03) => try_parse_send::<v03::read::SendMessageRequest>(text, request),
            Err(_) => None,
        };
        if let Some(envelope) = send_envelope {
            return Ok(envelope);
        }
        if let Ok(envelope) = serde_json::from_str::<RawRequest<&RawValue>>(text) {
            return Ok(envelope.map_params(|params| Params::Json(params.get())));
        }
    }
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| ErrorKind::Parse.with_message(error))?;
    Err(ErrorKind::InvalidRequest
        .with_message("expected one JSON object without duplicate members; batches are not supported"))
}

/// The fast path: only a send can be large, and decoding it with its envelope saves a pass over the text. Returns
/// `None` for any other method, for an invalid send, and for a send that may have a `tenant` field to check.
fn try_parse_send<'a, S>(text: &'a str, request: &Request) -> Option<RawRequest<'a, Params<'a>>>
where
    S: Deserialize<'a> + Into<SendMessageRequest>,
{
    if Base::may_contain_tenant_field(text) {
        return None;
    }
    let envelope: RawRequest<ObjectOnly<S>> = serde_json::from_str(text).ok()?;
    let (operation, _) = resolve_method(&envelope, request).ok()?;
    matches!(operation, Operation::SendMessage | Operation::SendStreamingMessage)
        .then(|| envelope.map_params(|ObjectOnly(params)| Params::Send(params.into())))
}

fn resolve_method<P>(envelope: &RawRequest<'_, P>, request: &Request) -> a2a::Result<(Operation, Version)> {
    envelope.check_version()?;
    let name = envelope.parse_method()?;
    let declared_version = request.parse_version()?;
    let (operation, version) =
        Operation::from_method_name(&name).ok_or_else(|| ErrorKind::MethodNotFound.with_message(&name))?;
    if version != declared_version {
        request.require_version(version)?;
    }
    Ok((operation, version))
}

fn decode_params(operation: Operation, params: &str) -> a2a::Result<OperationRequest> {
    Ok(match operation {
        Operation::SendMessage => OperationRequest::SendMessage(decode_request(params)?),
        Operation::SendStreamingMessage => OperationRequest::SendStreamingMessage(decode_request(params)?),
        Operation::GetTask => OperationRequest::GetTask(decode_request(params)?),
        Operation::ListTasks => OperationRequest::ListTasks(decode_request(params)?),
        Operation::CancelTask => OperationRequest::CancelTask(decode_request::<TaskRef>(params)?.id),
        Operation::SubscribeToTask => OperationRequest::SubscribeToTask(decode_request::<TaskRef>(params)?.id),
        Operation::CreatePushConfig => OperationRequest::CreatePushConfig(decode_request(params)?),
        Operation::GetPushConfig => {
            let PushConfigRef { task_id, id } = decode_request(params)?;
            OperationRequest::GetPushConfig { task_id, config_id: Some(id) }
        }
        Operation::ListPushConfigs => OperationRequest::ListPushConfigs(decode_request(params)?),
        Operation::DeletePushConfig => OperationRequest::DeletePushConfig(decode_request(params)?),
        Operation::GetExtendedCard => OperationRequest::GetExtendedCard,
    })
}

fn decode_v03_params(operation: Operation, params: &str) -> a2a::Result<OperationRequest> {
    let decode_send = || decode_request::<v03::read::SendMessageRequest>(params).map(Into::into);
    let decode_config_ref = || decode_request::<v03::read::PushConfigRef>(params);
    Ok(match operation {
        Operation::SendMessage => OperationRequest::SendMessage(decode_send()?),
        Operation::SendStreamingMessage => OperationRequest::SendStreamingMessage(decode_send()?),
        Operation::CreatePushConfig => {
            OperationRequest::CreatePushConfig(decode_request::<v03::read::SetPushConfigRequest>(params)?.into())
        }
        Operation::GetPushConfig => {
            let v03::read::PushConfigRef { task_id, config_id } = decode_config_ref()?;
            OperationRequest::GetPushConfig { task_id, config_id }
        }
        Operation::ListPushConfigs => {
            let task_id = decode_config_ref()?.task_id;
            OperationRequest::ListPushConfigs(ListPushConfigsRequest { task_id, page_size: None, page_token: None })
        }
        Operation::DeletePushConfig => {
            let v03::read::PushConfigRef { task_id, config_id } = decode_config_ref()?;
            let id = config_id.ok_or_else(|| Error::invalid_field("pushNotificationConfigId", "it is missing"))?;
            OperationRequest::DeletePushConfig(PushConfigRef { task_id, id })
        }
        // The remaining operations have the same parameters in both versions.
        _ => decode_params(operation, params)?,
    })
}

impl OutputEncoder for ResponseEncoder {
    fn get_version(&self) -> Version {
        self.version
    }

    fn create_envelope(&self) -> Envelope {
        let format = if self.version == Version::V03 { TaskFormat::JsonV03 } else { TaskFormat::Json };
        let id = self.id.as_ref().map_or("null", RequestId::as_str);
        Envelope { format, prefix: format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#), suffix: "}" }
    }

    fn encode_output(&self, output: OperationOutput) -> a2a::Result<Response> {
        Ok(match (output, self.version) {
            (OperationOutput::SendResult(result), _) => self.encode_versioned_result(&result.as_event()),
            (OperationOutput::Stream(events, snapshot), _) => {
                sse::create_response_with_snapshot(snapshot, events, self.clone())
            }
            (OperationOutput::Paged(body), _) => response::from_paged_json(body),
            (OperationOutput::Task(task), _) => self.encode_versioned_result(&task),
            (OperationOutput::TaskPage(page), _) => self.encode_result(&page),
            (OperationOutput::PushConfig(config), _) => self.encode_versioned_result(&config),
            (OperationOutput::PushConfigPage(page), Version::V1) => self.encode_result(&page),
            (OperationOutput::PushConfigPage(page), Version::V03) => {
                self.encode_result(&v03::Wire(page.configs.as_slice()))
            }
            (OperationOutput::Card(card), _) => self.encode_result(&card),
            (OperationOutput::Empty, Version::V1) => self.encode_result(&EmptyObject {}),
            (OperationOutput::Empty, Version::V03) => self.encode_result(&()),
        })
    }
}

impl ResponseEncoder {
    fn encode_result(&self, result: &impl Serialize) -> Response {
        response::encode_json(&self.wrap_result(result))
    }

    fn encode_versioned_result<T: Serialize>(&self, result: &T) -> Response
    where
        for<'a> v03::Wire<'a, T>: Serialize,
    {
        match self.version {
            Version::V1 => self.encode_result(result),
            Version::V03 => self.encode_result(&v03::Wire(result)),
        }
    }

    fn encode_failure(&self, error: &Error) -> Response {
        let envelope = self.wrap_error(error);
        let response = if error.kind.is_transport_error() {
            response::from_json(error.kind.http_status(), &envelope)
        } else if self.is_streaming && self.version == Version::V03 {
            // A2A 0.3 clients accept only an event stream in response to a streaming method.
            let mut event = Vec::new();
            sse::write_data(&envelope, &mut event);
            sse::create_buffered_response(event)
        } else {
            response::from_json(StatusCode::OK, &envelope)
        };
        response::with_error_headers(response, error)
    }

    fn wrap_result<T>(&self, result: T) -> jsonrpc::Response<'_, T> {
        jsonrpc::Response::success(self.id.as_ref(), result)
    }

    fn wrap_error(&self, error: &Error) -> jsonrpc::Response<'_> {
        jsonrpc::Response::failure(self.id.as_ref(), error.into())
    }
}

impl sse::EventEncoder for ResponseEncoder {
    fn encode_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>) {
        if self.omits_drafts && draft_filter::is_draft(&event) {
            return;
        }
        match self.version {
            Version::V1 => sse::write_data(&self.wrap_result(event), output),
            Version::V03 => sse::write_data(&self.wrap_result(v03::Wire(&event)), output),
        }
    }

    fn encode_error(&mut self, error: &Error, output: &mut Vec<u8>) {
        match self.version {
            Version::V1 => sse::write_error(&self.wrap_error(error), output),
            Version::V03 => sse::write_data(&self.wrap_error(error), output),
        }
    }
}
