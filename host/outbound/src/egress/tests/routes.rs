//! Routing decisions. These tests open no socket.

use std::{io, net::IpAddr, sync::Arc};

use warren_host_budget::Budget;
use warren_host_config::HostPattern;

use crate::{
    egress::{
        origin::{Origin, parse_url},
        policy::EgressPolicy,
        proxy::{ProxyEnvironment, ProxySelector},
        resolver::Resolver,
        route::{ProxyUse, Route, Router},
    },
    error::Result,
};

fn look_up_fixed_addresses(name: &str) -> io::Result<Vec<IpAddr>> {
    let addresses: &[&str] = match name {
        "public.invalid" => &["2600::1", "93.184.0.1"],
        "internal.invalid" => &["10.0.0.1"],
        "mixed.invalid" => &["10.0.0.1", "93.184.0.1"],
        "loopback.invalid" | "localhost" => &["127.0.0.1"],
        _ => return Err(io::Error::other("no such name")),
    };
    Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
}

fn build_environment(variables: &[(&str, &str)]) -> Arc<ProxyEnvironment> {
    let get_variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
    Arc::new(ProxyEnvironment::read(get_variable))
}

fn parse_origin(url: &str) -> Origin {
    Origin::from_uri(&parse_url(url).unwrap()).unwrap()
}

async fn describe_route(policy: EgressPolicy<'_>, url: &str) -> Result<String> {
    let environment = build_environment(&[("ALL_PROXY", "127.0.0.1:3128"), ("NO_PROXY", "10.0.0.0/24")]);
    let origin = parse_origin(url);
    let proxy = ProxySelector::new(environment.clone()).select_proxy(&origin)?;
    let router = Router {
        allowed_addresses: policy.check_origin(&origin)?,
        proxy_use: proxy.map(|proxy| ProxyUse::new(proxy, policy, &origin, false)),
        environment,
    };
    let resolver = Resolver::new(look_up_fixed_addresses, Budget::new("test", 1), "tenant".into());
    Ok(match router.select_route(&origin, &resolver).await? {
        Route::Direct(addresses) => format!("direct {addresses:?}"),
        Route::Forward(_) => "forward".into(),
        Route::Tunnel(_, targets) => format!("tunnel {}", targets.join(" ")),
    })
}

#[tokio::test]
async fn proxy_does_not_weaken_the_address_policy() {
    let cases: [(&[&str], &str, &str); 14] = [
        (&["*"], "https://public.invalid", "tunnel 93.184.0.1:443 [2600::1]:443"),
        (&["*"], "https://mixed.invalid", "tunnel 93.184.0.1:443"),
        (&["*"], "https://internal.invalid", "denied"),
        (&["*"], "https://loopback.invalid", "denied"),
        (&["*"], "https://10.1.0.1", "denied"),
        (&["*.invalid"], "https://unknown.invalid", "unavailable"),
        (&["http://unknown.invalid"], "http://unknown.invalid", "unavailable"),
        (&["http://public.invalid"], "http://public.invalid", "tunnel 93.184.0.1:80 [2600::1]:80"),
        (&["unknown.invalid"], "https://unknown.invalid", "tunnel unknown.invalid:443"),
        (&["public.invalid"], "https://public.invalid", "tunnel public.invalid:443"),
        (&["mixed.invalid"], "https://mixed.invalid", "tunnel 93.184.0.1:443"),
        (&["internal.invalid"], "https://internal.invalid", "denied"),
        (&["internal.invalid", "10.0.0.0/8"], "https://internal.invalid", "direct [10.0.0.1]"),
        (&["loopback.invalid", "localhost"], "https://loopback.invalid", "direct [127.0.0.1]"),
    ];
    for (patterns, url, expected) in cases {
        let patterns = Vec::from_iter(patterns.iter().map(|text| HostPattern::try_from(text.to_string()).unwrap()));
        let actual = describe_route(EgressPolicy::AllowList(&patterns), url).await;
        assert_eq!(actual.unwrap_or_else(|error| error.code.as_str().into()), expected, "{patterns:?} {url}");
    }
    describe_route(EgressPolicy::PublicHttpsOr(&[]), "https://unknown.invalid").await.unwrap_err();
}

#[tokio::test]
async fn proxy_resolves_the_names_of_operator_urls() {
    for (url, expected) in [
        ("http://unknown.invalid", "forward"),
        ("https://unknown.invalid:8443", "tunnel unknown.invalid:8443"),
        ("http://localhost", "direct [127.0.0.1]"),
        ("http://[::1]", "direct [::1]"),
    ] {
        assert_eq!(describe_route(EgressPolicy::Unrestricted, url).await.unwrap(), expected);
    }
}

#[test]
fn proxy_is_selected_by_scheme_setting_and_no_proxy() {
    let no_proxy = "a.invalid, *.b.invalid c.invalid:8080,10.0.0.0/8,[fd00::1]:443,fd00::2";
    let selector = ProxySelector::new(build_environment(&[
        ("http_proxy", ""),
        ("HTTP_PROXY", "127.0.0.1:1"),
        ("all_proxy", "socks5h://127.0.0.1"),
        ("no_proxy", no_proxy),
    ]));
    let get_proxy_port = |url| selector.select_proxy(&parse_origin(url)).unwrap().map(|proxy| proxy.origin.port);
    assert_eq!(["http://c.invalid", "https://not-a.invalid"].map(get_proxy_port), [Some(1), Some(1080)]);
    selector.set_configured_proxy(Some("https://127.0.0.1"));
    assert_eq!(get_proxy_port("http://c.invalid"), Some(443));
    for url in [
        "http://a.invalid",
        "https://x.a.invalid",
        "http://x.b.invalid",
        "http://c.invalid:8080",
        "http://10.1.2.3",
        "https://[fd00::1]",
        "http://[fd00::2]",
        "http://127.0.0.2",
        "http://[::ffff:127.0.0.1]",
        "http://app.localhost",
    ] {
        assert_eq!(get_proxy_port(url), None, "{url}");
    }
    selector.set_configured_proxy(Some(""));
    assert_eq!(get_proxy_port("http://c.invalid"), None);
}

#[test]
fn invalid_proxy_variable_fails_requests_and_is_not_shown() {
    let selector = ProxySelector::new(build_environment(&[("HTTPS_PROXY", "ftp://user:hunter2@127.0.0.1")]));
    let error = selector.select_proxy(&parse_origin("https://a.invalid")).err().unwrap();
    assert!(error.message.contains("HTTPS_PROXY") && !error.message.contains("hunter2"), "{error}");
    assert!(selector.select_proxy(&parse_origin("https://localhost")).unwrap().is_none());
}
