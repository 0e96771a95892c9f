//! Finds and downloads the card of a configured address, which is either a base URL or the URL of the card.

use std::time::Duration;

use http::{HeaderValue, Method, Response, header};
use url::Url;
use warren_host_a2a::Version;
use warren_host_config::Endpoint;

use super::{
    card::{AdvertisedInterface, RemoteCard, parse_card},
    interface::{AgentInterface, PUBLIC_HTTPS_ONLY, VERSION_HEADER, select_interface},
};
use crate::{
    egress::{body::ResponseBody, client::EgressClient, policy::EgressPolicy},
    error::{Code, Error, Result},
    json_api,
    redact::Redactor,
};

/// Large enough for a tenant card, which lists the skills of all the tenant's agents.
const MAX_CARD_BYTES: usize = 4 << 20;
const MAX_REDIRECTS: usize = 5;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Applies to all requests of one discovery together.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(30);
const CARD_PATH: &str = ".well-known/agent-card.json";
const LEGACY_CARD_PATH: &str = ".well-known/agent.json";

pub(super) struct DiscoveredAgent {
    pub card: RemoteCard,
    pub interface: AgentInterface,
}

pub(super) async fn discover_agent(egress: &EgressClient, endpoint: &Endpoint) -> Result<DiscoveredAgent> {
    let discovery = Discovery { egress, endpoint, redactor: Redactor::from_endpoint(endpoint) };
    let (card, interfaces) = tokio::time::timeout(DISCOVERY_TIMEOUT, discovery.find_card()).await.map_err(|_| {
        Code::Timeout
            .with_message(format_args!("{} sent no agent card within {DISCOVERY_TIMEOUT:?}", endpoint.as_str()))
    })??;
    Ok(DiscoveredAgent { card, interface: select_interface(&interfaces, endpoint)? })
}

struct Discovery<'a> {
    egress: &'a EgressClient,
    endpoint: &'a Endpoint,
    redactor: Redactor,
}

type ParsedCard = (RemoteCard, Vec<AdvertisedInterface>);

impl Discovery<'_> {
    /// Any response other than a card advances to the next URL, because servers answer an unknown path with 403, 405
    /// or an HTML page as well as with 404. A connection error ends the search.
    async fn find_card(&self) -> Result<ParsedCard> {
        let mut errors = Vec::new();
        for url in list_card_urls(self.endpoint) {
            match self.read_card(self.send_get_request(url).await?).await {
                Ok(card) => return Ok(card),
                Err(error) => errors.push(error),
            }
        }
        if let Some(card) = self.find_sibling_card().await {
            return Ok(card);
        }
        // A refused key explains the failure better than the 404 of another URL.
        let index = errors.iter().position(|error| error.code == Code::Denied).unwrap_or(0);
        Err(errors.swap_remove(index).with_context(format_args!("no agent card at {}", self.endpoint.as_str())))
    }

    /// The official JavaScript client resolves the well-known path as a relative URL, which replaces the last segment.
    /// That card is accepted only if it has an interface under the configured path, so that a misspelled address does
    /// not select another agent.
    async fn find_sibling_card(&self) -> Option<ParsedCard> {
        let base_url = &self.endpoint.url;
        if base_url.path().ends_with('/') || is_card_file(base_url) {
            return None;
        }
        let response = self.send_get_request(base_url.join(CARD_PATH).ok()?).await.ok()?;
        let is_under_base = |interface: &AdvertisedInterface| {
            let url = base_url.join(&interface.url);
            url.is_ok_and(|url| format!("{}/", url.path()).starts_with(&format!("{}/", base_url.path())))
        };
        self.read_card(response).await.ok().filter(|(_, interfaces)| interfaces.iter().any(is_under_base))
    }

    /// Follows redirects. One to another origin must lead to public HTTPS, and from there on no key is sent.
    async fn send_get_request(&self, mut url: Url) -> Result<Response<ResponseBody>> {
        let mut is_cross_origin = false;
        for _ in 0..=MAX_REDIRECTS {
            is_cross_origin |= url.origin() != self.endpoint.url.origin();
            let credential = self.endpoint.key.as_ref().filter(|_| !is_cross_origin);
            let mut request = json_api::build_request(Method::GET, url.as_str(), credential, "")?;
            request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("application/json, */*;q=0.1"));
            request.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(Version::V1.as_str()));
            let policy = if is_cross_origin { PUBLIC_HTTPS_ONLY } else { EgressPolicy::Unrestricted };
            let response = self.egress.send(policy, request, REQUEST_TIMEOUT).await;
            let response = response.map_err(|error| self.add_redirect_context(error, is_cross_origin))?;
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
                Some(next_url) => url = next_url,
                None => return Ok(response),
            }
        }
        let address = self.endpoint.as_str();
        Err(Code::Invalid.with_message(format_args!("the card of {address} has more than {MAX_REDIRECTS} redirects")))
    }

    fn add_redirect_context(&self, error: Error, is_cross_origin: bool) -> Error {
        if !is_cross_origin {
            return error;
        }
        let error = self.redactor.redact_error(error);
        error.with_context(format_args!("the card of {} redirects to another origin", self.endpoint.as_str()))
    }

    async fn read_card(&self, response: Response<ResponseBody>) -> Result<ParsedCard> {
        if !response.status().is_success() {
            return Err(json_api::read_error_response(response, &self.redactor).await);
        }
        let mut body = response.into_body().read_to_end(MAX_CARD_BYTES).await?;
        self.redactor.redact_bytes(&mut body);
        parse_card(&body)
    }
}

fn is_card_file(url: &Url) -> bool {
    url.path().ends_with(".json") || url.path().contains("/.well-known/")
}

/// Returns at least one URL.
fn list_card_urls(endpoint: &Endpoint) -> Vec<Url> {
    if is_card_file(&endpoint.url) {
        return vec![endpoint.url.clone()];
    }
    vec![endpoint.join_path(CARD_PATH), endpoint.join_path(LEGACY_CARD_PATH), endpoint.url.clone()]
}
