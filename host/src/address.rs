//! Normalizes addresses given on the command line.

use warren_host_config::is_loopback;

/// Defaults to `http` for a loopback address and to `https` otherwise, because the request may carry a credential.
pub(super) fn add_default_scheme(address: &str) -> String {
    let address = address.trim();
    let http_url = format!("http://{address}");
    if address.contains("://") {
        address.to_owned()
    } else if http_url.parse().is_ok_and(|url| is_loopback(&url)) {
        http_url
    } else {
        format!("https://{address}")
    }
}
