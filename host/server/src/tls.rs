//! TLS termination with the certificate and key in `server.tls`.

use std::{io, path::PathBuf, sync::Arc};

use anyhow::{Context as _, ensure};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use warren_host_config::Config;
use warren_host_core::Registry;

use crate::reloading_files::ReloadingFiles;

pub(crate) struct TlsAcceptor {
    registry: Arc<Registry>,
    server_config: ReloadingFiles<ServerConfig, 2>,
}

impl TlsAcceptor {
    /// Returns `None` unless `server.tls` is set.
    pub fn new(registry: &Arc<Registry>) -> anyhow::Result<Option<Self>> {
        let Some(paths) = get_pem_paths(&registry.get_catalog().config) else { return Ok(None) };
        let server_config = ReloadingFiles::new("server.tls", Some(paths), parse_server_config)?;
        Ok(Some(Self { registry: registry.clone(), server_config }))
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let paths = get_pem_paths(&self.registry.get_catalog().config);
        let config = self.server_config.get_current(paths).ok_or(io::ErrorKind::NotFound)?;
        tokio_rustls::TlsAcceptor::from(config).accept(stream).await
    }
}

fn get_pem_paths(config: &Config) -> Option<[PathBuf; 2]> {
    config.server.tls.as_ref().map(|tls| [&tls.cert, &tls.key].map(|path| config.base_directory.join(path)))
}

fn parse_server_config([chain, key]: [&[u8]; 2]) -> anyhow::Result<ServerConfig> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().context("`cert` is not PEM")?;
    ensure!(!chain.is_empty(), "`cert` holds no PEM certificate");
    let mut config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, parse_private_key(key)?)
        .context("the key and the certificate cannot be used together")?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

pub(crate) fn parse_private_key(pem: &[u8]) -> anyhow::Result<PrivateKeyDer<'static>> {
    // The parser's error is discarded, because it may quote key material.
    PrivateKeyDer::from_pem_slice(pem).ok().context("there is no unencrypted PEM private key in the key file")
}
