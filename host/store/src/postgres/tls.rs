//! TLS for database connections, with the semantics of libpq's `sslmode`.

use std::{path::Path, sync::Arc};

use anyhow::{Context as _, anyhow, bail, ensure};
use rustls::{
    ClientConfig, SupportedProtocolVersion,
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use crate::postgres::{
    url::UrlParameters,
    verifier::{CertificateVerifier, TrustedRoots, parse_if_version_1},
};

/// The URL options that tokio-postgres does not implement.
pub(super) struct TlsOptions {
    mode: Option<String>,
    root_cert: Option<String>,
    /// The paths of the client's certificate and key.
    client_identity: Option<(String, String)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_server_name: bool,
}

impl TlsOptions {
    pub fn take_from(parameters: &mut UrlParameters) -> anyhow::Result<Self> {
        let client_identity = match (parameters.take_text("sslcert")?, parameters.take_text("sslkey")?) {
            (None, None) => None,
            (Some(cert), Some(key)) => Some((cert, key)),
            _ => bail!("set both sslcert and sslkey, or neither"),
        };
        let client_identity = match parameters.take_text("sslcertmode")?.as_deref() {
            None | Some("allow") => client_identity,
            Some("disable") => None,
            // libpq documents `require` as a troubleshooting aid that adds no security.
            Some("require") => Some(client_identity.context("sslcertmode=require needs sslcert and sslkey")?),
            Some(_) => bail!("sslcertmode must be disable, allow or require"),
        };
        // It has no effect on an unencrypted key, and an encrypted one is reported when it is read.
        parameters.take_bytes("sslpassword");
        let min_version = take_minor_version(parameters, "ssl_min_protocol_version")?.unwrap_or(2);
        let max_version = take_minor_version(parameters, "ssl_max_protocol_version")?.unwrap_or(3);
        let versions =
            [(2, &TLS12), (3, &TLS13)].into_iter().filter(|(minor, _)| (min_version..=max_version).contains(minor));
        let versions: Vec<_> = versions.map(|(_, version)| version).collect();
        ensure!(
            !versions.is_empty(),
            "ssl_min_protocol_version and ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3"
        );
        Ok(Self {
            mode: parameters.take_text("sslmode")?,
            root_cert: parameters.take_text("sslrootcert")?,
            client_identity,
            versions,
            sends_server_name: parameters.take_text("sslsni")?.as_deref() != Some("0"),
        })
    }

    pub fn build_client_config(self, config: &mut Config) -> anyhow::Result<ClientConfig> {
        let root_file = self.root_cert.as_deref().filter(|path| *path != "system");
        let default_mode = if self.root_cert.is_some() { "verify-full" } else { "prefer" };
        let (mode, verifies_issuer, verifies_name) = match self.mode.as_deref().unwrap_or(default_mode) {
            "disable" => (SslMode::Disable, false, false),
            "allow" | "prefer" => (SslMode::Prefer, root_file.is_some(), false),
            "require" => (SslMode::Require, root_file.is_some(), false),
            "verify-ca" => (SslMode::Require, true, false),
            "verify-full" => (SslMode::Require, true, true),
            _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        };
        // Anyone can obtain a certificate from a public CA, so with system roots only the host name authenticates the
        // server.
        let uses_system_roots = root_file.is_none() && (verifies_issuer || self.root_cert.is_some());
        ensure!(
            verifies_name || !uses_system_roots,
            "use sslmode=verify-full, or set the CA certificate with sslrootcert=FILE"
        );
        config.ssl_mode(mode);
        if !verifies_issuer && !config.get_hosts().iter().all(is_local) {
            tracing::warn!("the database's TLS certificate is not verified; add sslmode=verify-full to `store`");
        }

        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let roots = match root_file {
            _ if !verifies_issuer => None,
            Some(file) => Some(TrustedRoots::new(load_certificates(file.as_ref())?, true)),
            None => Some(TrustedRoots::new(rustls_native_certs::load_native_certs().certs, false)),
        };
        let verifier =
            CertificateVerifier { roots, verifies_name, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut tls = match &self.client_identity {
            None => builder.with_no_client_auth(),
            Some((cert, key)) => builder
                .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(load_identity(cert, key, &provider)?))),
        };
        tls.enable_sni = self.sends_server_name;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(tls)
    }
}

/// Returns the N of `TLSv1.N`.
fn take_minor_version(parameters: &mut UrlParameters, name: &str) -> anyhow::Result<Option<usize>> {
    let Some(value) = parameters.take_text(name)? else { return Ok(None) };
    let minor_version =
        ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"].iter().position(|label| label.eq_ignore_ascii_case(&value));
    minor_version.map(Some).with_context(|| format!("{name} must be TLSv1.2 or TLSv1.3, not {value:?}"))
}

fn load_identity(cert_path: &str, key_path: &str, provider: &CryptoProvider) -> anyhow::Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_file(key_path).with_context(|| {
        format!("cannot read sslkey {key_path}, which must be an unencrypted PEM key (`openssl pkey` decrypts one)")
    })?;
    let chain = load_certificates(cert_path.as_ref())?;
    if chain.first().and_then(parse_if_version_1).is_some() {
        // rustls cannot compare the key with a v1 certificate, so the server reports a mismatch.
        return Ok(CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?));
    }
    Ok(CertifiedKey::from_der(chain, key, provider)?)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

fn load_certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| anyhow!("cannot read {}: {error}", file.display()))?;
    ensure!(!certificates.is_empty(), "{} contains no PEM certificate", file.display());
    Ok(certificates)
}
