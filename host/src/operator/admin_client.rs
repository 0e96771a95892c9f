//! A client of the admin API.

use std::{convert::Infallible, io, path::PathBuf, time::Duration};

use anyhow::{Context as _, anyhow, bail, ensure};
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use url::Url;
use warren_host_config::{ADMIN_TOKEN_FILE, is_loopback, read_key};
use warren_host_outbound::{EgressClient, EgressPolicy, parse_retry_after};
use warren_host_server::admin_api::{AdminQuery, ErrorResponse};

use super::{
    arguments::find_data_directory,
    output::{escape_text, indent_lines, print_json},
};
use crate::{address::add_default_scheme, serve::DEFAULT_ADDRESS};

/// Must exceed the time that a host may take to compile an upload.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_RESPONSE_BYTES: usize = 1 << 30;

/// HTTP 429 with a `Retry-After` up to this value means that another upload is in progress, so the request is retried.
const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(next_help_heading = "Host")]
pub struct ConnectionOptions {
    /// The host's address
    #[arg(long, env = "WARREN_URL", value_parser = parse_url, default_value = DEFAULT_ADDRESS)]
    url: Url,
    /// The admin token or a deploy key [default: the token in the data directory]
    #[arg(long, env = "WARREN_TOKEN", value_parser = parse_token, hide_env_values = true)]
    token: Option<String>,
    /// The host's data directory, or the directory it serves [default: the nearest .warren, for a local host]
    #[arg(long, value_name = "DIR", env = "WARREN_DATA")]
    data: Option<PathBuf>,
    /// Print JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
}

fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(&add_default_scheme(text)).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url = url.ok_or("expected a URL such as https://agents.example.com")?;
    // Accept a console or admin API URL that was copied from a browser.
    let base_path = url.path().trim_end_matches('/').trim_end_matches("/console").trim_end_matches("/admin").to_owned();
    url.set_path(&base_path);
    url.set_fragment(None);
    Ok(url)
}

/// Strips a byte order mark, whitespace and a `Bearer` prefix, which a token copied from a file or a header may have.
fn parse_token(text: &str) -> Result<String, Infallible> {
    Ok(text.trim_start_matches('\u{feff}').trim().trim_start_matches("Bearer ").trim().into())
}

pub struct AdminClient {
    egress: EgressClient,
    url: Url,
    authorization: HeaderValue,
    is_json: bool,
}

pub struct AdminResponse<T> {
    /// The unparsed body, so that `--json` preserves unknown fields and numeric precision.
    text: String,
    pub body: T,
}

impl ConnectionOptions {
    pub fn create_client(self) -> anyhow::Result<AdminClient> {
        let token = match self.token.filter(|token| !token.is_empty()) {
            Some(token) => token.into(),
            None => {
                const HINT: &str = "set WARREN_TOKEN to the admin token or a deploy key";
                // An auto-discovered token is sent only to a loopback address.
                ensure!(self.data.is_some() || is_loopback(&self.url), "{} needs a token: {HINT}", self.url);
                let result = find_data_directory(self.data).and_then(|data| read_key(&data.join(ADMIN_TOKEN_FILE)));
                result.map_err(|error| anyhow!("found no admin token: {error:#}; or {HINT}"))?
            }
        };
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", token.expose()))
            .context("the token contains characters that are invalid in an HTTP header")?;
        authorization.set_sensitive(true);
        Ok(AdminClient { egress: EgressClient::new()?, url: self.url, authorization, is_json: self.json })
    }
}

impl AdminClient {
    /// Whether `--json` is set.
    pub fn is_json(&self) -> bool {
        self.is_json
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl AdminQuery,
    ) -> anyhow::Result<AdminResponse<T>> {
        self.send_request(Method::GET, path, query, Bytes::new()).await
    }

    /// `path` is the list of segments after `/admin`.
    pub async fn send_request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &impl AdminQuery,
        body: Bytes,
    ) -> anyhow::Result<AdminResponse<T>> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("--url {} has no path", self.url))?
            .pop_if_empty()
            .push("admin")
            .extend(path);
        url.query_pairs_mut().extend_pairs(url::form_urlencoded::parse(query.to_query_string().as_bytes()));
        let (status, text) = self.send_with_retry(method, &url, body).await?;
        let invalid_response = |error: serde_json::Error| {
            let cause = escape_text(&error.to_string());
            anyhow!("{} returned HTTP {status}, but not a Warren admin API response: {cause}", self.url)
        };
        if !status.is_success() {
            let ErrorResponse { error } = serde_json::from_str(&text).map_err(invalid_response)?;
            bail!(indent_lines(&error.message));
        }
        Ok(AdminResponse { body: serde_json::from_str(&text).map_err(invalid_response)?, text })
    }

    /// Returns the status and body of the first response that is not a short-lived HTTP 429.
    async fn send_with_retry(&self, method: Method, url: &Url, body: Bytes) -> anyhow::Result<(StatusCode, String)> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        loop {
            let request = http::Request::builder().method(&method).uri(url.as_str());
            let request = request.header(header::AUTHORIZATION, &self.authorization).body(body.clone())?;
            let response = self.egress.send(EgressPolicy::Unrestricted, request, REQUEST_TIMEOUT).await;
            let response = response.context("no response from the host (specify another with --url)")?;
            let status = response.status();
            let is_retryable = status == StatusCode::TOO_MANY_REQUESTS
                && parse_retry_after(response.headers()).is_some_and(|delay| delay <= RETRY_DELAY);
            if !is_retryable || Instant::now() >= deadline {
                let bytes = response.into_body().read_to_end(MAX_RESPONSE_BYTES).await?;
                return Ok((status, String::from_utf8_lossy(&bytes).into_owned()));
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Prints the response's JSON if `--json` is set, and otherwise calls `print_text`.
    pub fn print_response<T>(
        &self,
        response: &AdminResponse<T>,
        print_text: impl FnOnce(&T) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        Ok(if self.is_json { print_json(&response.text) } else { print_text(&response.body) }?)
    }
}
