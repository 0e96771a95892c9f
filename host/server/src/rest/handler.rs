//! Decodes HTTP+JSON requests and encodes their responses.

use http::{HeaderValue, Method, StatusCode, header};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};
use warren_host_a2a::{
    self as a2a, Error, ErrorKind, PushConfig, PushConfigRef, TaskEventRef, Version, decode_request,
};

use super::resource::{Resource, parse_route};
use crate::{
    admin_api::ErrorResponse,
    admission::admit_caller,
    base::Base,
    body::{self, RequestBody},
    dispatcher::{Dispatcher, OperationRequest},
    output::{OperationOutput, OutputEncoder},
    paged::{Envelope, TaskFormat},
    request::Request,
    response::{self, EmptyObject, Response},
    sse,
};

const A2A_JSON_MEDIA_TYPE: &str = "application/a2a+json";

/// `route` is the path after the base.
pub(crate) async fn handle_request(
    dispatcher: &Dispatcher,
    request: &Request,
    base: Base<'_>,
    route: &str,
    body: RequestBody,
) -> Response {
    let result = async {
        let (resource, tenant) = parse_route(route)?;
        let allowed_methods = resource.get_allowed_methods();
        if !allowed_methods.split(", ").any(|method| method == request.head.method) {
            return Ok(response::reject_method(&request.head.method, allowed_methods));
        }
        let context = admit_caller(request, base).await?;
        request.require_version(Version::V1)?;
        base.check_tenant_value(&tenant)?;
        let body = body.read_bytes().await?;
        if !body.is_empty()
            && let Err(error) = request.check_json_content_type()
        {
            return Ok(response::from_error_with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE, &error));
        }
        let operation = decode_operation(request, base, resource, &body)?;
        // The body may be large, and the task may run for long.
        drop(body);
        dispatcher.dispatch(request, &context, operation, &RestEncoder).await
    };
    let mut response = response::from_result(result.await);
    // Specification 1.0.1 recommends the A2A media type. A client of 1.0.0 names only `application/json`.
    if let Some(content_type) = response.headers_mut().get_mut(header::CONTENT_TYPE)
        && content_type == response::JSON_MEDIA_TYPE
        && (has_media_type(request, A2A_JSON_MEDIA_TYPE) || !has_media_type(request, "application/json"))
    {
        *content_type = HeaderValue::from_static(A2A_JSON_MEDIA_TYPE);
    }
    response
}

/// Whether the request's `Accept` or `Content-Type` header names `expected`.
fn has_media_type(request: &Request, expected: &str) -> bool {
    let header_values = [header::ACCEPT, header::CONTENT_TYPE].into_iter().filter_map(|name| request.get_header(name));
    let mut media_types = header_values.flat_map(|value| value.split([',', ';']));
    media_types.any(|media_type| media_type.trim().eq_ignore_ascii_case(expected))
}

fn decode_operation(
    request: &Request,
    base: Base<'_>,
    resource: Resource,
    body: &[u8],
) -> a2a::Result<OperationRequest> {
    let is_get = request.head.method == Method::GET;
    let check_unused_body = || decode_body::<IgnoredAny>(base, body);
    Ok(match resource {
        Resource::Send => OperationRequest::SendMessage(decode_body(base, body)?),
        Resource::Stream => OperationRequest::SendStreamingMessage(decode_body(base, body)?),
        Resource::Tasks => OperationRequest::ListTasks(decode_query(request, base, None)?),
        Resource::Task(id) => OperationRequest::GetTask(decode_query(request, base, Some(("id", &id)))?),
        Resource::Cancel(id) => {
            check_unused_body()?;
            OperationRequest::CancelTask(id)
        }
        Resource::Subscribe(id) => {
            check_unused_body()?;
            OperationRequest::SubscribeToTask(id)
        }
        Resource::PushConfigs(task_id) if is_get => {
            OperationRequest::ListPushConfigs(decode_query(request, base, Some(("taskId", &task_id)))?)
        }
        Resource::PushConfigs(task_id) => {
            OperationRequest::CreatePushConfig(PushConfig { task_id: Some(task_id), ..decode_body(base, body)? })
        }
        Resource::PushConfig(task_id, id) if is_get => OperationRequest::GetPushConfig { task_id, config_id: Some(id) },
        Resource::PushConfig(task_id, id) => OperationRequest::DeletePushConfig(PushConfigRef { task_id, id }),
        Resource::ExtendedCard => OperationRequest::GetExtendedCard,
    })
}

/// An empty body is equivalent to `{}`.
fn decode_body<T: DeserializeOwned>(base: Base<'_>, body: &[u8]) -> a2a::Result<T> {
    let text = Some(body::decode_utf8(body)?).filter(|text| !text.trim_start().is_empty()).unwrap_or("{}");
    base.check_tenant_param(text).and_then(|()| decode_request(text)).map_err(|error| {
        serde_json::from_str::<IgnoredAny>(text)
            .map_or_else(|syntax_error| ErrorKind::Parse.with_message(syntax_error), |_| error)
    })
}

/// Decodes the query parameters and `path_param` as if they were the members of a JSON body.
fn decode_query<T: DeserializeOwned>(
    request: &Request,
    base: Base<'_>,
    path_param: Option<(&str, &str)>,
) -> a2a::Result<T> {
    let mut fields = Map::new();
    for (name, text) in request.parse_query().filter(|(name, text)| !text.is_empty() && name != "task_id") {
        let typed_value = match &*name {
            "includeArtifacts" | "include_artifacts" => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
            "status" => text.parse::<u8>().ok().map(Value::from),
            _ => None,
        };
        fields.insert(name.into(), typed_value.unwrap_or_else(|| text.into()));
    }
    fields.extend(path_param.map(|(name, id)| (name.into(), id.into())));
    decode_body(base, Value::Object(fields).to_string().as_bytes())
}

/// Encodes results and events without an envelope.
#[derive(Clone)]
struct RestEncoder;

impl OutputEncoder for RestEncoder {
    fn create_envelope(&self) -> Envelope {
        Envelope::from_format(TaskFormat::Json)
    }

    fn encode_output(&self, output: OperationOutput) -> a2a::Result<Response> {
        Ok(match output {
            OperationOutput::SendResult(result) => response::encode_json(&result),
            OperationOutput::Stream(events, snapshot) => sse::create_response_with_snapshot(snapshot, events, Self),
            OperationOutput::Task(task) => response::encode_json(&task),
            OperationOutput::TaskPage(page) => response::encode_json(&page),
            OperationOutput::Paged(body) => response::from_paged_json(body),
            OperationOutput::PushConfig(config) => response::encode_json(&config),
            OperationOutput::PushConfigPage(page) => response::encode_json(&page),
            OperationOutput::Card(card) => response::encode_json(&card),
            OperationOutput::Empty => response::encode_json(&EmptyObject {}),
        })
    }
}

impl sse::EventEncoder for RestEncoder {
    fn encode_event(&mut self, event: TaskEventRef<'_>, output: &mut Vec<u8>) {
        sse::write_data(&event, output);
    }

    fn encode_error(&mut self, error: &Error, output: &mut Vec<u8>) {
        sse::write_error(&ErrorResponse::from(error), output);
    }
}
