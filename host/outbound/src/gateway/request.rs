//! Builds and sends the request that the provider receives for a guest's model call.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header, request::Parts};
use url::{Url, form_urlencoded};
use warren_host_config::{ModelApi, ModelConfig};

use super::{
    filter::BodyFilter,
    object_ids::ObjectIdSigner,
    operation::{Operation, format_gemini_model_name},
    options::{apply_overrides, get_overrides},
    raw_json::{RawObject, build_syntax_error, encode_string, parse_members, visit_elements},
    response::{ModelResponseBody, ResponseContext},
    schemas::get_request_schema,
    target::ModelTarget,
};
use crate::{
    egress::{body::ResponseBody, client::EgressClient, policy::EgressPolicy},
    error::{Code, Result},
    json_api::MAX_MESSAGE_BYTES,
    models::build_model_request,
    redact::Redactor,
};

/// Other headers carry a credential, select the account that is billed, or configure a proxy.
const FORWARDED_HEADERS: [&str; 2] = ["anthropic-beta", "anthropic-version"];
/// Gemini's stream format, Azure's API version, and the marker of Anthropic's beta endpoints.
const FORWARDED_QUERY_PARAMETERS: [&str; 3] = ["alt", "api-version", "beta"];

/// A guest's request that has passed the filter.
pub struct ModelRequest {
    model_name: String,
    model: Arc<ModelConfig>,
    url: Url,
    headers: HeaderMap,
    body: RawObject,
    context: ResponseContext,
}

impl ModelRequest {
    /// Fails if the body has a field that a guest may not send.
    pub fn new(target: &ModelTarget, tenant: &str, head: &Parts, body: &[u8]) -> Result<Self> {
        let operation = target.operation();
        let api = operation.get_api();
        let mut members = parse_members(str::from_utf8(body).map_err(build_syntax_error)?)?;
        let requested_model = members.iter().find(|(name, _)| name == "model");
        let requested_model = requested_model.and_then(|(_, value)| serde_json::from_str::<String>(value).ok());
        let (model_name, model) = target.select_model(requested_model.as_deref()).clone();

        let schema = get_request_schema(operation);
        let overrides = if operation.is_embedding() { Default::default() } else { get_overrides(&model, api) };
        members.retain(|(name, _)| name != "model" && (schema.has_member(name) || !overrides.contains_key(name)));
        let signer = ObjectIdSigner::new(&model, tenant);
        let mut filter = BodyFilter::new(&signer, api == ModelApi::Gemini);
        let mut body = filter.filter_members(schema, members)?;
        let estimated_input_tokens = filter.estimate_tokens(body.count_bytes());

        let hides_usage_chunk = operation == Operation::ChatCompletions && request_usage_chunk(&mut body)?;
        apply_overrides(&mut body, &overrides)?;
        if body.get("stream") != Some("true") {
            body.remove("stream_options");
        }
        set_model(&mut body, operation, &model)?;

        let headers = head.headers.iter().filter(|(name, _)| FORWARDED_HEADERS.contains(&name.as_str()));
        let redactor = Redactor::from_endpoint(&model.endpoint);
        Ok(Self {
            url: build_url(operation, &model, head),
            headers: headers.map(|(name, value)| (name.clone(), value.clone())).collect(),
            model_name,
            model,
            body,
            context: ResponseContext { operation, estimated_input_tokens, hides_usage_chunk, signer, redactor },
        })
    }

    /// The name of the `[models]` table.
    pub fn model_name(&self) -> &str {
        &self.model_name
    }

    pub fn estimated_input_tokens(&self) -> u64 {
        self.context.estimated_input_tokens
    }

    /// Returns the provider's response, whatever its status: the guest's library does its own retries.
    /// `guest_timeout` applies only if it is shorter than the model's `timeout`.
    pub async fn send(
        mut self,
        egress: &EgressClient,
        guest_timeout: Option<Duration>,
    ) -> Result<Response<ModelResponseBody>> {
        let timeout = guest_timeout.unwrap_or(Duration::MAX).min(self.model.timeout.0);
        let mut response = self.post_body(egress, timeout).await?;
        // Some servers refuse the `stream_options` that the host added. They report usage without it, or never.
        if self.context.hides_usage_chunk
            && [StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY].contains(&response.status())
        {
            let (head, body) = response.into_parts();
            let error_body = Bytes::from(body.read_to_end(MAX_MESSAGE_BYTES).await?);
            response = if memchr::memmem::find(&error_body, b"stream_options").is_some() {
                self.body.remove("stream_options");
                self.post_body(egress, timeout).await?
            } else {
                Response::from_parts(head, ResponseBody::from_stream(futures::stream::iter([Ok(error_body)]), timeout))
            };
        }
        ModelResponseBody::wrap_response(response, self.context)
    }

    async fn post_body(&self, egress: &EgressClient, timeout: Duration) -> Result<Response<ResponseBody>> {
        let mut request = build_model_request(&self.model, &self.url, self.body.encode().into())?;
        request.headers_mut().extend(self.headers.clone());
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let result = egress.send(EgressPolicy::Unrestricted, request, timeout).await;
        result.map_err(|error| self.context.redactor.redact_error(error))
    }
}

/// A chat stream has token counts only on request. Returns whether the guest omitted that request.
fn request_usage_chunk(body: &mut RawObject) -> Result<bool> {
    let guest_options = body.get("stream_options").filter(|options| options.starts_with('{'));
    let mut options = RawObject::parse(guest_options.unwrap_or("{}"))?;
    let is_omitted = options.get("include_usage") != Some("true");
    options.insert("include_usage", "true".into());
    body.insert("stream_options", options.encode());
    Ok(is_omitted && body.get("stream") == Some("true"))
}

fn set_model(body: &mut RawObject, operation: Operation, model: &ModelConfig) -> Result<()> {
    match operation {
        Operation::GenerateContent | Operation::StreamGenerateContent | Operation::EmbedContent => body.remove("model"),
        Operation::BatchEmbedContents => {
            let model_name = encode_string(&format_gemini_model_name(model));
            let mut requests = String::new();
            visit_elements(body.get("requests").unwrap_or("[]"), &mut |element| {
                let mut request = RawObject::parse(element)?;
                // Refusing an empty request bounds how much the model names can enlarge the body.
                request.get("content").ok_or_else(|| Code::Invalid.with_message("`requests.content` is missing"))?;
                request.insert("model", model_name.clone());
                requests.extend([if requests.is_empty() { "" } else { "," }, &request.encode()]);
                Ok(())
            })?;
            body.insert("requests", format!("[{requests}]"));
        }
        _ => body.insert("model", encode_string(&model.model)),
    }
    Ok(())
}

/// The configured query takes precedence over the guest's.
fn build_url(operation: Operation, model: &ModelConfig, head: &Parts) -> Url {
    let mut url = operation.build_url(model);
    for (name, value) in form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
        // Other values of `alt` select formats whose usage the host cannot read.
        let is_forwarded = FORWARDED_QUERY_PARAMETERS.contains(&&*name) && (name != "alt" || value == "sse");
        if is_forwarded && !url.query_pairs().any(|(existing_name, _)| existing_name == name) {
            url.query_pairs_mut().append_pair(&name, &value);
        }
    }
    url
}
