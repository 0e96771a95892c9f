//! The SSRF policy. These tests open no sockets and resolve no hostnames.

use warren_host_config::HostPattern;
use warren_host_outbound::{AllowedAddresses, Code, EgressPolicy, Origin, parse_url};

fn parse_patterns(texts: &[&str]) -> Vec<HostPattern> {
    texts.iter().map(|text| text.to_string().try_into().unwrap()).collect()
}

fn check_url(policy: EgressPolicy, url: &str) -> Result<AllowedAddresses, Code> {
    parse_url(url).and_then(|uri| policy.check_origin(&Origin::from_uri(&uri)?)).map_err(|error| error.code)
}

#[rustfmt::skip]
const INTERNAL_ADDRESSES: [&str; 27] = [
    "0.0.0.0", "10.1.2.3", "100.64.0.1", "127.0.0.1", "127.9.9.9", "169.254.1.1", "172.31.255.255", "192.0.0.8",
    "192.0.2.1", "192.168.0.1", "198.19.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "::7f00:1",
    "::ffff:127.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2001::1", "2001:db8::1", "2002:7f00:1::",
    "fd00::1", "fe80::1", "fec0::1", "ff02::1",
];
const PUBLIC_ADDRESSES: [&str; 6] =
    ["11.0.0.1", "100.128.0.1", "172.32.0.1", "::ffff:11.0.0.1", "64:ff9b::b00:1", "2600::1"];

#[test]
fn internal_addresses_are_denied_as_literals_and_after_resolution() {
    let wildcard_patterns = parse_patterns(&["https://*"]);
    for policy in [EgressPolicy::PublicHttpsOr(&[]), EgressPolicy::AllowList(&wildcard_patterns)] {
        let hostname_addresses = check_url(policy, "https://example.com").unwrap();
        for address in INTERNAL_ADDRESSES.iter().chain(&PUBLIC_ADDRESSES) {
            let url = if address.contains(':') { format!("https://[{address}]") } else { format!("https://{address}") };
            assert_eq!(check_url(policy, &url).is_ok(), PUBLIC_ADDRESSES.contains(address), "{url}");
            assert_eq!(
                hostname_addresses.contains(address.parse().unwrap()),
                PUBLIC_ADDRESSES.contains(address),
                "{address}"
            );
        }
        for url in ["https://2130706433", "https://0x7f.1", "https://127.1", "https://LOCALHOST.", "http://example.com"]
        {
            assert_eq!(check_url(policy, url), Err(Code::Denied), "{url}");
        }
    }
    let unrestricted_addresses = check_url(EgressPolicy::Unrestricted, "http://models.internal").unwrap();
    assert!(INTERNAL_ADDRESSES.iter().all(|address| unrestricted_addresses.contains(address.parse().unwrap())));
}

#[test]
fn patterns_match_scheme_host_and_port() {
    for (pattern, url, is_allowed) in [
        ("https://api.example.com", "https://API.example.com.:443/a?b#c", true),
        (" HTTPS://Api.Example.com/ ", "https://api.example.com", true),
        ("api.example.com", "https://api.example.com", true),
        ("api.example.com", "http://api.example.com", false),
        ("api.example.com", "https://api.example.com:8443", false),
        ("api.example.com", "https://api.example.com.other.example", false),
        ("https://*.example.org", "https://a.b.example.org", true),
        ("https://*.example.org", "https://example.org", false),
        ("https://*.example.org", "https://badexample.org", false),
        ("https://bücher.example", "https://BÜCHER.example", true),
        ("http://127.0.0.1:*", "http://127.0.0.1:1234", true),
        ("http://127.0.0.1:*", "http://localhost:1234", true),
        ("http://127.0.0.1:*", "http://127.0.0.2:1234", false),
        ("http://127.0.0.1:*", "http://example.com", false),
        ("http://127.0.0.1:8080", "http://127.0.0.1:8081", false),
        ("http://localhost:80", "http://[::1]", true),
        ("http://[::1]", "http://[::1]:80", true),
        ("http://10.0.0.0/8:8080", "http://10.9.8.7:8080", true),
        ("http://10.0.0.0/8:8080", "http://11.0.0.1:8080", false),
        ("http://[fd00::]/8:*", "http://[fd12::1]:9", true),
        ("http://*:*", "http://localhost:9", false),
    ] {
        assert_eq!(
            check_url(EgressPolicy::AllowList(&parse_patterns(&[pattern])), url).is_ok(),
            is_allowed,
            "{pattern} and {url}"
        );
    }
    assert_eq!(check_url(EgressPolicy::AllowList(&[]), "https://example.com"), Err(Code::Denied));
}

#[test]
fn hostname_resolves_to_internal_address_only_with_network_pattern_on_same_port() {
    let allows_internal_address = |texts: &[&str]| {
        let allowed_addresses =
            check_url(EgressPolicy::AllowList(&parse_patterns(texts)), "http://billing.internal:8080").unwrap();
        allowed_addresses.contains("10.1.1.1".parse().unwrap())
    };
    assert!(!allows_internal_address(&["http://billing.internal:8080"]));
    assert!(!allows_internal_address(&["http://billing.internal:8080", "http://10.0.0.0/8:9090"]));
    assert!(allows_internal_address(&["http://billing.internal:8080", "http://10.0.0.0/8:8080"]));
}

#[test]
fn ambiguous_urls_are_invalid() {
    for url in
        ["https://example.com@other.example", "ftp://example.com", "https://example.com:99999", "https://a%2eb", "/a"]
    {
        assert_eq!(
            url.parse().map_or(Code::Invalid, |uri| Origin::from_uri(&uri).unwrap_err().code),
            Code::Invalid,
            "{url}"
        );
    }
}
