//! The SSRF policy: which addresses a request may connect to. This module does no I/O.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use warren_host_config::{HostMatcher, HostPattern};

use super::origin::Origin;
use crate::error::{Code, Result};

/// The destinations allowed for a request, selected by who supplied its URL.
#[derive(Clone, Copy, Debug)]
pub enum EgressPolicy<'a> {
    /// For a URL from a plugin: only these patterns.
    AllowList(&'a [HostPattern]),
    /// For a URL from a client or a remote agent: public HTTPS, or these patterns.
    PublicHttpsOr(&'a [HostPattern]),
    /// For a URL from the operator's configuration: any address.
    Unrestricted,
}

/// The IP addresses that one request may connect to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AllowedAddresses {
    allows_public: bool,
    networks: Vec<IpNet>,
}

impl AllowedAddresses {
    pub fn contains(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        (self.allows_public && is_public(address)) || self.networks.iter().any(|network| network.contains(&address))
    }
}

impl EgressPolicy<'_> {
    /// Checks `origin` without DNS resolution. The caller must then connect only to the returned addresses.
    pub fn check_origin(self, origin: &Origin) -> Result<AllowedAddresses> {
        let (patterns, mut allows_public) = match self {
            Self::AllowList(patterns) => (patterns, false),
            Self::PublicHttpsOr(patterns) => (patterns, origin.tls),
            Self::Unrestricted => return Ok(AllowedAddresses { allows_public: true, networks: ALL_NETWORKS.into() }),
        };
        let address = origin.parse_ip_address();
        let mut networks = Vec::new();
        for pattern in patterns.iter().filter(|pattern| matches_scheme_and_port(pattern, origin)) {
            match &pattern.hosts {
                HostMatcher::Any => allows_public = true,
                HostMatcher::Subdomains(suffix) => allows_public |= address.is_none() && origin.host.ends_with(suffix),
                HostMatcher::Name(name) => allows_public |= origin.host == *name,
                HostMatcher::Loopback => networks.extend(LOOPBACK),
                HostMatcher::Network(network) => networks.push(*network),
            }
        }
        let allowed_addresses = AllowedAddresses { allows_public, networks };
        let is_allowed = match address {
            Some(address) => allowed_addresses.contains(address),
            None if origin.is_localhost() => {
                allowed_addresses.contains(Ipv4Addr::LOCALHOST.into())
                    || allowed_addresses.contains(Ipv6Addr::LOCALHOST.into())
            }
            // A hostname that matches no pattern is never resolved, which prevents DNS exfiltration.
            None => allows_public,
        };
        if is_allowed {
            Ok(allowed_addresses)
        } else {
            Err(Code::Denied.with_message(format_args!("{origin} is not allowed")))
        }
    }

    /// Whether a pattern without a wildcard in its host matches the name of `origin`.
    pub(super) fn grants_exact_name(self, origin: &Origin) -> bool {
        let (Self::AllowList(patterns) | Self::PublicHttpsOr(patterns)) = self else { return false };
        let mut patterns = patterns.iter().filter(|pattern| matches_scheme_and_port(pattern, origin));
        patterns.any(|pattern| matches!(&pattern.hosts, HostMatcher::Name(name) if *name == origin.host))
    }
}

fn matches_scheme_and_port(pattern: &HostPattern, origin: &Origin) -> bool {
    pattern.tls == origin.tls && pattern.port.is_none_or(|port| port == origin.port)
}

const fn build_ipv4_network(first: u8, second: u8, third: u8, prefix_length: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(first, second, third, 0), prefix_length))
}

const fn build_ipv6_network(first: u16, second: u16, prefix_length: u8) -> IpNet {
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix_length))
}

const ALL_NETWORKS: [IpNet; 2] = [build_ipv4_network(0, 0, 0, 0), build_ipv6_network(0, 0, 0)];
const LOOPBACK: [IpNet; 2] =
    [build_ipv4_network(127, 0, 0, 8), IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128))];
const GLOBAL_UNICAST: IpNet = build_ipv6_network(0x2000, 0, 3);
const NAT64: IpNet = build_ipv6_network(0x64, 0xff9b, 96);

/// IANA's special-purpose blocks that are not globally reachable, and tunneling prefixes that embed another address.
const SPECIAL_PURPOSE_NETWORKS: [IpNet; 19] = [
    build_ipv4_network(0, 0, 0, 8),        // this network
    build_ipv4_network(10, 0, 0, 8),       // private
    build_ipv4_network(100, 64, 0, 10),    // carrier-grade NAT
    build_ipv4_network(127, 0, 0, 8),      // loopback
    build_ipv4_network(169, 254, 0, 16),   // link-local
    build_ipv4_network(172, 16, 0, 12),    // private
    build_ipv4_network(192, 0, 0, 24),     // protocol assignments
    build_ipv4_network(192, 0, 2, 24),     // documentation
    build_ipv4_network(192, 88, 99, 24),   // 6to4 relays
    build_ipv4_network(192, 168, 0, 16),   // private
    build_ipv4_network(198, 18, 0, 15),    // benchmarking
    build_ipv4_network(198, 51, 100, 24),  // documentation
    build_ipv4_network(203, 0, 113, 24),   // documentation
    build_ipv4_network(224, 0, 0, 3),      // multicast, reserved and broadcast
    build_ipv6_network(0x2001, 0, 23),     // protocol assignments, Teredo among them
    build_ipv6_network(0x2001, 0xdb8, 32), // documentation
    build_ipv6_network(0x2002, 0, 16),     // 6to4
    build_ipv6_network(0x3fff, 0, 20),     // documentation
    // Azure's platform services, which are reachable only from inside a virtual machine.
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32)),
];

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V6(translated) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(translated.to_bits() as u32).into())
        }
        IpAddr::V6(_) if !GLOBAL_UNICAST.contains(&address) => false,
        _ => !SPECIAL_PURPOSE_NETWORKS.iter().any(|network| network.contains(&address)),
    }
}
