//! A host pattern parses without a panic, and never matches more hosts than its text names.
#![no_main]

use warren_host_config::{HostMatcher, HostPattern};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(pattern) = HostPattern::try_from(text.to_owned()) else { return };
    assert_eq!(HostPattern::try_from(pattern.to_string()).unwrap(), pattern);
    assert!(pattern.port.is_some() || text.contains(":*"));
    assert!(pattern.tls || text.trim().to_lowercase().starts_with("http://"));
    match &pattern.hosts {
        HostMatcher::Any => assert!(text.contains('*')),
        HostMatcher::Subdomains(suffix) => assert!(text.contains("*.") && suffix.len() > 1 && suffix.starts_with('.')),
        HostMatcher::Name(name) => assert!(!name.is_empty() && !name.contains(['/', ':', '@'])),
        HostMatcher::Network(network) => {
            assert!(text.contains('/') || network.prefix_len() == network.max_prefix_len())
        }
        HostMatcher::Loopback => {}
    }
});
