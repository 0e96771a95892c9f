//! Splits a connection URL into libpq's parameters. No error quotes the URL, because it may contain a password.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use percent_encoding::percent_decode_str;

pub(super) struct UrlParameters {
    /// No value is empty. A password need not be UTF-8.
    values: BTreeMap<String, Vec<u8>>,
}

impl UrlParameters {
    /// As in libpq, a later value replaces an earlier one, so the query overrides the rest of the URL.
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        let url = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.trim().strip_prefix(scheme));
        let url = url.context("expected a URL such as postgres://USER:PASSWORD@HOST/DATABASE")?;
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // Otherwise part of a password would be parsed as a host name, which error messages include.
        ensure!(
            base.matches('@').count() <= 1 && !query.contains('@'),
            "write @ as %40 and ? as %3F in a user name, password or option"
        );
        let (credentials, location) = base.split_once('@').unwrap_or(("", base));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (addresses, database) = location.split_once('/').unwrap_or((location, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(split_address).unzip();

        let mut parameters = Self { values: BTreeMap::new() };
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", database),
        ] {
            parameters.set_encoded(name, value);
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').context("an option has no `=`; write each as NAME=VALUE")?;
            match (&*percent_decode_str(name).decode_utf8_lossy(), value) {
                // libpq's aliases for JDBC URLs and for old clients.
                ("ssl", "true") | ("requiressl", "1") => parameters.set_encoded("sslmode", "require"),
                ("requiressl", "0") => {}
                (name, value) => parameters.set_encoded(name, value),
            }
        }
        Ok(parameters)
    }

    fn set_encoded(&mut self, name: &str, value: &str) {
        if value.is_empty() {
            self.values.remove(name);
        } else {
            self.values.insert(name.into(), percent_decode_str(value).collect());
        }
    }

    pub fn take_bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.values.remove(name)
    }

    pub fn take_text(&mut self, name: &str) -> anyhow::Result<Option<String>> {
        self.take_bytes(name).map(|value| decode_value(name, value)).transpose()
    }

    pub fn into_remaining(self) -> anyhow::Result<BTreeMap<String, String>> {
        self.values.into_iter().map(|(name, value)| Ok((name.clone(), decode_value(&name, value)?))).collect()
    }
}

fn decode_value(name: &str, value: Vec<u8>) -> anyhow::Result<String> {
    String::from_utf8(value).ok().with_context(|| format!("the value of `{name}` is not UTF-8"))
}

/// Splits `HOST`, `HOST:PORT` or `[IPV6]:PORT`. An absent port is empty.
fn split_address(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|address| address.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}
