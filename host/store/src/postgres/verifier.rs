//! Verifies the server's certificate to the extent that `sslmode` requires.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, Version,
    der::{Decode as _, Encode as _},
};

use crate::postgres::legacy_certificate::{has_alternative_names, verify_chain, verify_common_name, verify_signature};

const REISSUE_HINT: &str = "Set sslrootcert to the file of its CA, or reissue it as X.509 v3 with a subjectAltName \
                            (openssl req -addext subjectAltName=DNS:HOST, then \
                            openssl x509 -req -copy_extensions copy)";

#[derive(Debug)]
pub(super) struct TrustedRoots {
    store: RootCertStore,
    /// The roots that may issue legacy certificates. The system's roots may not.
    private_roots: Vec<Certificate>,
}

impl TrustedRoots {
    pub fn new(certificates: Vec<CertificateDer<'static>>, is_private: bool) -> Self {
        let private_roots = if is_private { parse_certificates(&certificates) } else { Vec::new() };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates);
        Self { store, private_roots }
    }
}

/// rustls always verifies both the issuer and the host name, whereas `sslmode` may require only the issuer or neither.
#[derive(Debug)]
pub(super) struct CertificateVerifier {
    pub roots: Option<TrustedRoots>,
    pub verifies_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn parse_certificates(certificates: &[CertificateDer<'_>]) -> Vec<Certificate> {
    certificates.iter().filter_map(|certificate| Certificate::from_der(certificate).ok()).collect()
}

/// rustls parses only v3 certificates, even to read the public key.
pub(super) fn parse_if_version_1(certificate: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(certificate).ok().filter(|parsed| parsed.tbs_certificate().version() == Version::V1)
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let verify_name = || match self.verifies_name {
            true => verify_server_name(&ParsedCertificate::try_from(certificate)?, name),
            false => Ok(()),
        };
        let standard_result = ParsedCertificate::try_from(certificate).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots.store, intermediates, now, self.algorithms.all)?;
            verify_name()
        });
        let Err(standard_error) = standard_result else { return Ok(ServerCertVerified::assertion()) };
        let is_legacy = |leaf: &Certificate| !has_alternative_names(leaf) || roots.private_roots.contains(leaf);
        let Some(leaf) = Certificate::from_der(certificate).ok().filter(is_legacy) else { return Err(standard_error) };

        let reject = |cause| Error::General(format!("the server's certificate is invalid: {cause:#}"));
        verify_chain(&leaf, &parse_certificates(intermediates), &roots.private_roots, now, self.algorithms.all)
            .map_err(|cause| reject(anyhow::anyhow!("{cause:#}. {REISSUE_HINT}")))?;
        if has_alternative_names(&leaf) {
            verify_name()?;
        } else if self.verifies_name {
            verify_common_name(&leaf, name).map_err(reject)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(signer) = parse_if_version_1(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms);
        };
        let mapping = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signature.scheme);
        match mapping.map(|(_, algorithms)| verify_signature(&signer, algorithms, message, signature.signature())) {
            Some(Ok(true)) => Ok(HandshakeSignatureValid::assertion()),
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(signer) = parse_if_version_1(certificate) else {
            return crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms);
        };
        let key =
            signer.tbs_certificate().subject_public_key_info().to_der().map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
