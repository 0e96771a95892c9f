//! Sends a request to a model's provider, with its credentials and retries.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable as _};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response};
use url::Url;
use warren_host_config::{ConfigDuration, ModelApi, ModelConfig};

use crate::{
    egress::{body::ResponseBody, client::EgressClient, headers::parse_retry_after, policy::EgressPolicy},
    error::{Code, Error, Result},
    json_api,
    redact::Redactor,
};

const RETRY_BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_delay(Duration::from_secs(8));
const ANTHROPIC_VERSION: &str = "2023-06-01";

struct FailedAttempt {
    error: Error,
    /// The response's `Retry-After`.
    retry_after: Option<Duration>,
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None }
    }
}

/// Builds a POST of the JSON `body`, with the key of `model` and the headers that its API requires.
pub fn build_model_request(model: &ModelConfig, url: &Url, body: Bytes) -> Result<Request<Bytes>> {
    let mut request = json_api::build_request(Method::POST, url.as_str(), model.endpoint.key.as_ref(), body)?;
    if model.api == ModelApi::Anthropic {
        request.headers_mut().insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
    }
    Ok(request)
}

/// Retries transient failures with exponential backoff. A timeout is not retried, because the model may still be
/// processing the request. Neither is a response whose `Retry-After` exceeds the model's `timeout`.
pub(super) async fn post_with_retries(
    egress: &EgressClient,
    model: &ModelConfig,
    url: &Url,
    body: Bytes,
    max_retries: u8,
) -> Result<Response<ResponseBody>> {
    let get_excessive_delay = |attempt: &FailedAttempt| attempt.retry_after.filter(|delay| *delay > model.timeout.0);
    let result = (|| post_request(egress, model, url, body.clone()))
        .retry(RETRY_BACKOFF.with_max_times(max_retries.into()))
        .when(|attempt| attempt.error.code == Code::Unavailable && get_excessive_delay(attempt).is_none())
        .adjust(|attempt, backoff_delay| Some(compute_retry_delay(backoff_delay?, attempt.retry_after)))
        .await;
    result.map_err(|attempt| match get_excessive_delay(&attempt) {
        Some(delay) => attempt.error.code.with_message(format_args!(
            "{} (Retry-After is {}, which exceeds the model's `timeout` of {})",
            attempt.error,
            ConfigDuration::from_secs(delay.as_secs()),
            model.timeout
        )),
        None => attempt.error,
    })
}

async fn post_request(
    egress: &EgressClient,
    model: &ModelConfig,
    url: &Url,
    body: Bytes,
) -> Result<Response<ResponseBody>, FailedAttempt> {
    let request = build_model_request(model, url, body)?;
    let response = egress.send(EgressPolicy::Unrestricted, request, model.timeout.0).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let retry_after = parse_retry_after(response.headers());
    let error = json_api::read_error_response(response, &Redactor::from_endpoint(&model.endpoint)).await;
    Err(FailedAttempt { error, retry_after })
}

/// `retry_after` overrides `backoff_delay`. Jitter of up to half of `backoff_delay` prevents a thundering herd.
fn compute_retry_delay(backoff_delay: Duration, retry_after: Option<Duration>) -> Duration {
    retry_after.unwrap_or(backoff_delay) + backoff_delay.mul_f32(rand::random::<f32>() / 2.0)
}
