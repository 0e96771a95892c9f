//! Applies libpq's connection parameters. One that Warren cannot apply is ignored only if that weakens no guarantee.

use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use tokio_postgres::{
    Config,
    config::{ChannelBinding, Host, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::postgres::{tls::TlsOptions, url::UrlParameters};

/// Short enough that the second of several hosts in the URL is tried within one `QUERY_TIMEOUT`.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Below the idle timeout of common NAT gateways and load balancers.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);

const DEFAULT_PORT: u16 = 5432;

#[derive(Clone)]
pub(super) struct ConnectionConfig {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl ConnectionConfig {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        let mut parameters = UrlParameters::parse(url)?;
        let tls_options = TlsOptions::take_from(&mut parameters)?;
        let password = parameters.take_bytes("password");
        let password_file = parameters.take_text("passfile")?;
        let allowed_methods = parameters.take_text("require_auth")?;
        let fallback_name = parameters.take_text("fallback_application_name")?;

        let parameters = parameters.into_remaining()?;
        let mut connection_string = String::new();
        for (name, value) in &parameters {
            if let Some(name) = translate_parameter(name, value)? {
                connection_string += &format!("{name}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"));
            }
        }
        let mut config: Config = connection_string.parse()?;
        if config.get_hosts().is_empty() {
            // The TLS connector needs a server name.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        ensure!(!config.get_hosts().is_empty(), "the URL has no host");
        if config.get_application_name().is_none() {
            config.application_name(fallback_name.as_deref().unwrap_or("warren"));
        }
        if !parameters.contains_key("connect_timeout") {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if !parameters.contains_key("keepalives_idle") {
            config.keepalives_idle(KEEPALIVE_IDLE);
        }
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        match (password, password_file) {
            (Some(password), _) => drop(config.password(password)),
            (None, Some(path)) => apply_password_file(&mut config, &path)?,
            (None, None) => {}
        }
        // The driver accepts any method that the server requests, except that channel binding implies SCRAM.
        ensure!(
            allowed_methods.is_none_or(|methods| {
                allows_scram(&methods) && config.get_channel_binding() == ChannelBinding::Require
            }),
            "require_auth is enforced only if it allows scram-sha-256 and channel_binding=require is set; add that, or \
             remove require_auth"
        );
        let tls = MakeRustlsConnect::new(tls_options.build_client_config(&mut config)?);
        Ok(Self { config, tls })
    }

    /// Formats the hosts and ports for error messages.
    pub fn describe_hosts(&self) -> String {
        let describe_host = |(host, port): (&Host, u16)| match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(directory) => directory.display().to_string(),
        };
        list_addresses(&self.config).map(describe_host).collect::<Vec<_>>().join(", ")
    }
}

fn list_addresses(config: &Config) -> impl Iterator<Item = (&Host, u16)> {
    config.get_hosts().iter().zip(config.get_ports().iter().copied().cycle().chain(std::iter::repeat(DEFAULT_PORT)))
}

/// Returns the driver's name for a parameter, or `None` if it needs no action. The driver rejects an unknown name.
fn translate_parameter<'a>(name: &'a str, value: &str) -> anyhow::Result<Option<&'a str>> {
    match (name, value) {
        ("keepalives_count", _) => Ok(Some("keepalives_retries")),
        // Warren exchanges UTF-8, and always selects a server that accepts writes.
        ("client_encoding", _)
        | ("target_session_attrs", "any" | "read-write" | "primary" | "prefer-standby")
        | ("gssencmode", "disable" | "prefer")
        | ("replication", "false" | "off" | "no" | "0")
        | ("min_protocol_version", "3.0")
        | ("max_protocol_version", _)
        // These only configure a feature that is not used.
        | ("krbsrvname" | "gsslib" | "gssdelegation" | "sslcompression" | "sslkeylogfile", _) => Ok(None),
        ("target_session_attrs", _) => {
            bail!("Warren needs a server that accepts writes: set target_session_attrs to primary, read-write or any")
        }
        ("gssencmode", _) => bail!("GSSAPI encryption is not supported: set gssencmode=disable, and use TLS"),
        ("replication", _) => bail!("a replication connection cannot run Warren's queries: remove `replication`"),
        ("min_protocol_version", _) => bail!("only protocol 3.0 is supported: remove min_protocol_version"),
        ("sslcrl" | "sslcrldir", _) => bail!("certificate revocation lists are not supported: remove `{name}`"),
        ("service" | "servicefile", _) => bail!("service files are not supported: replace `{name}` with its parameters"),
        _ if name == "requirepeer" || name.starts_with("scram_") || name.starts_with("oauth_") => {
            bail!("`{name}` is not supported: remove it, and authenticate with a password or a client certificate")
        }
        _ => {
            // The name is interpolated into a connection string.
            ensure!(
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
                "an option's name may contain only letters, digits and _"
            );
            Ok(Some(name))
        }
    }
}

/// `methods` is the value of `require_auth`: a list of allowed methods, or of forbidden ones prefixed with `!`.
fn allows_scram(methods: &str) -> bool {
    let contains = |expected| methods.split(',').any(|method| method == expected);
    if methods.starts_with('!') { !contains("!scram-sha-256") } else { contains("scram-sha-256") }
}

/// Uses the first `HOST:PORT:DATABASE:USER:PASSWORD` line of the file that matches the first host.
fn apply_password_file(config: &mut Config, path: &str) -> anyhow::Result<()> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read passfile {path}"))?;
    let (host, port) = list_addresses(config).next().context("the URL has no host")?;
    let host = match host {
        Host::Tcp(name) => name,
        Host::Unix(_) => "localhost",
    };
    let user = config.get_user().unwrap_or_default();
    let expected_fields = [host, &port.to_string(), config.get_dbname().unwrap_or(user), user];
    let password = text.lines().map(split_password_line).find_map(|fields| {
        let is_match = fields.iter().zip(expected_fields).all(|(field, expected)| field == "*" || field == expected);
        fields.into_iter().nth(4).filter(|_| is_match)
    });
    if let Some(password) = password {
        config.password(password);
    }
    Ok(())
}

/// Splits at each `:` that no backslash escapes.
fn split_password_line(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
