//! A tenant's `oidc` table.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

use crate::{auth::is_loopback, units::ConfigDuration};

/// Issuers that sign tokens for anyone with an account, most of them with an audience that the account chooses.
const SHARED_ISSUERS: [&str; 17] = [
    "accounts.google.com",
    "agent.buildkite.com",
    "api.pulumi.com/oidc",
    "app.terraform.io",
    "appleid.apple.com",
    "cognito-identity.amazonaws.com",
    "gitlab.com",
    // The tenant of all personal Microsoft accounts.
    "login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0",
    "login.microsoftonline.com/common/v2.0",
    "login.microsoftonline.com/consumers/v2.0",
    "login.microsoftonline.com/organizations/v2.0",
    "oidc.circleci.com",
    "oidc.deno.com",
    "oidc.modal.com",
    "oidc.vercel.com",
    "slack.com",
    "token.actions.githubusercontent.com",
];

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "OidcTable")]
pub struct Oidc {
    pub issuer: String,
    /// A token must be for one of these.
    pub audiences: Vec<String>,
    pub audience_claim: String,
    pub scope_claims: Vec<String>,
    /// Each claim must have a value that matches one of its patterns.
    pub required_claims: BTreeMap<String, Vec<ClaimPattern>>,
    /// The JWKS URL. Overrides OIDC discovery.
    pub jwks_url: Option<Url>,
    /// The JWKS refresh interval.
    pub refresh: ConfigDuration,
}

/// Matches a whole value, case-sensitively. `*` matches any sequence of characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimPattern(String);

impl ClaimPattern {
    pub fn matches(&self, value: &str) -> bool {
        let Some((prefix, rest)) = self.0.split_once('*') else { return self.0 == value };
        let (infixes, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
        let middle = value.strip_prefix(prefix).and_then(|value| value.strip_suffix(suffix));
        let skip_infix = |text, infix| Some(str::split_once(text, infix)?.1);
        middle.and_then(|middle| infixes.split('*').try_fold(middle, skip_infix)).is_some()
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a boolean or a list of strings")]
enum Strings {
    One(String),
    Boolean(bool),
    Many(Vec<String>),
}

impl Strings {
    fn into_list(self, key: &str) -> Result<Vec<String>, String> {
        let values = match self {
            Self::One(value) => vec![value],
            Self::Boolean(value) => vec![value.to_string()],
            Self::Many(values) => values,
        };
        let values: Vec<_> = values.iter().map(|value| value.trim().to_owned()).collect();
        if values.is_empty() || values.iter().any(String::is_empty) {
            return Err(format!("`{key}` cannot be empty"));
        }
        Ok(values)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OidcTable {
    issuer: String,
    audience: Strings,
    audience_claim: Option<String>,
    scope_claim: Option<Strings>,
    #[serde(default)]
    required_claims: BTreeMap<String, Strings>,
    jwks_url: Option<Url>,
    refresh: Option<ConfigDuration>,
}

impl TryFrom<OidcTable> for Oidc {
    type Error = String;

    fn try_from(table: OidcTable) -> Result<Self, String> {
        let issuer = table.issuer.trim().to_owned();
        let is_http = |url: &Url| ["http", "https"].contains(&url.scheme());
        let url =
            Url::parse(&issuer).ok().filter(|url| is_http(url) && url.query().is_none() && url.fragment().is_none());
        let url =
            url.ok_or_else(|| format!("`issuer` must be a URL such as \"https://id.example.com\", not {issuer:?}"))?;
        if url.scheme() == "http" && !is_loopback(&url) && table.jwks_url.is_none() {
            return Err(format!(
                "`issuer` {issuer:?} uses http, which lets a network attacker replace its signing keys; \
                 use https, or give `jwks_url`"
            ));
        }
        if table.jwks_url.as_ref().is_some_and(|url| !is_http(url)) {
            return Err("`jwks_url` must be an http or https URL".into());
        }
        if table.required_claims.is_empty() && is_shared_issuer(&url) {
            return Err(format!(
                "`issuer` {issuer:?} issues tokens to anyone, so `required_claims` must name the permitted callers, \
                 as in required_claims = {{ sub = [\"repo:acme/*\"] }}"
            ));
        }
        let parse_requirement = |(claim, patterns): (String, Strings)| {
            let patterns = patterns.into_list(&format!("required_claims.{claim}"))?;
            Ok((claim, patterns.into_iter().map(ClaimPattern).collect()))
        };
        // Entra ID and Okta use `scp`.
        let scope_claims = table.scope_claim.unwrap_or_else(|| Strings::Many(vec!["scope".into(), "scp".into()]));
        Ok(Self {
            issuer,
            audiences: table.audience.into_list("audience")?,
            audience_claim: table.audience_claim.map_or_else(|| "aud".into(), |claim| claim.trim().into()),
            scope_claims: scope_claims.into_list("scope_claim")?,
            required_claims: table.required_claims.into_iter().map(parse_requirement).collect::<Result<_, String>>()?,
            jwks_url: table.jwks_url,
            refresh: table.refresh.unwrap_or(ConfigDuration::from_secs(600)),
        })
    }
}

fn is_shared_issuer(url: &Url) -> bool {
    let address = format!("{}{}", url.host_str().unwrap_or_default(), url.path().trim_end_matches('/'));
    SHARED_ISSUERS.iter().any(|shared| shared.eq_ignore_ascii_case(&address))
}

#[cfg(test)]
mod tests {
    #[test]
    fn claim_pattern_matches_the_whole_value() {
        let cases = [
            ("acme", "acme", true),
            ("acme", "acme2", false),
            ("repo:acme/*", "repo:acme/app:ref:main", true),
            ("repo:acme/*", "repo:other/repo:acme/", false),
            ("*@acme.example", "a@acme.example.other.example", false),
            ("a*a", "a", false),
            ("a*b*c*d", "a-b-c-d", true),
            ("a*b*c*d", "a-c-b-d", false),
            ("*", "", true),
        ];
        for (pattern, value, expected) in cases {
            assert_eq!(super::ClaimPattern(pattern.into()).matches(value), expected, "{pattern} {value}");
        }
    }
}
