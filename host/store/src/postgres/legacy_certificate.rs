//! Verifies the certificates that PostgreSQL's manual creates, which OpenSSL accepts and the Web PKI rules do not:
//! X.509 v1, a name only in the common name, and a self-signed CA certificate as the server's own.
//!
//! These rules apply only to the roots in `sslrootcert=FILE`, and reject any constraint that they do not implement.

use anyhow::{Context as _, bail, ensure};
use rustls::pki_types::{ServerName, SignatureVerificationAlgorithm, UnixTime};
use x509_cert::{
    AlgorithmIdentifier, Certificate, Version,
    der::{
        Encode as _, EncodeValue as _,
        oid::{AssociatedOid as _, db::rfc5280::ID_KP_SERVER_AUTH},
    },
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName},
};

const MAX_INTERMEDIATES: u8 = 6;

pub(super) type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

pub(super) fn has_alternative_names(certificate: &Certificate) -> bool {
    let mut extensions = certificate.tbs_certificate().extensions().into_iter().flatten();
    extensions.any(|extension| extension.extn_id == SubjectAltName::OID)
}

/// Checks that `leaf` is one of `roots`, or was issued by one through `intermediates`.
pub(super) fn verify_chain(
    leaf: &Certificate,
    intermediates: &[Certificate],
    roots: &[Certificate],
    now: UnixTime,
    algorithms: Algorithms<'_>,
) -> anyhow::Result<()> {
    let mut certificate = leaf;
    check_certificate(leaf, now)?;
    for intermediate_count in 0..=MAX_INTERMEDIATES {
        if roots.contains(certificate) {
            return Ok(());
        }
        let mut issuers = roots
            .iter()
            .chain(intermediates)
            .filter(|issuer| *issuer != certificate && is_signed_by(certificate, issuer, algorithms).unwrap_or(false));
        // A file may hold an expired root beside its renewal.
        let issuer = issuers.clone().find(|issuer| check_certificate(issuer, now).is_ok()).or_else(|| issuers.next());
        let Some(issuer) = issuer else { break };
        check_certificate(issuer, now)?;
        check_authority(issuer, roots.contains(issuer), intermediate_count)?;
        certificate = issuer;
    }
    bail!("UnknownIssuer: no certificate in sslrootcert issued {}", certificate.tbs_certificate().subject())
}

fn check_certificate(certificate: &Certificate, now: UnixTime) -> anyhow::Result<()> {
    let fields = certificate.tbs_certificate();
    let (subject, validity) = (fields.subject(), fields.validity());
    let period = validity.not_before.to_unix_duration().as_secs()..=validity.not_after.to_unix_duration().as_secs();
    ensure!(
        period.contains(&now.as_secs()),
        "{subject} is valid only from {} to {}",
        validity.not_before,
        validity.not_after
    );
    let supported_ids = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    for extension in fields.extensions().into_iter().flatten() {
        let id = extension.extn_id;
        let is_mandatory = extension.critical || id == NameConstraints::OID;
        ensure!(!is_mandatory || supported_ids.contains(&id), "{subject} has the unsupported extension {id}");
    }
    let purposes = fields.get_extension::<ExtendedKeyUsage>()?;
    ensure!(
        purposes.is_none_or(|(_, purposes)| purposes.0.contains(&ID_KP_SERVER_AUTH)),
        "the extended key usage of {subject} excludes server authentication"
    );
    Ok(())
}

/// `intermediate_count` is the number of certificates between `issuer` and the leaf.
fn check_authority(issuer: &Certificate, is_root: bool, intermediate_count: u8) -> anyhow::Result<()> {
    let fields = issuer.tbs_certificate();
    let is_authority = match fields.get_extension::<BasicConstraints>()? {
        Some((_, constraints)) => {
            constraints.ca && constraints.path_len_constraint.is_none_or(|limit| intermediate_count <= limit)
        }
        // A v1 certificate has no extensions, so it is an authority only as a self-issued root.
        None => is_root && fields.version() == Version::V1 && fields.subject() == fields.issuer(),
    };
    let signs_certificates = fields.get_extension::<KeyUsage>()?.is_none_or(|(_, usage)| usage.key_cert_sign());
    ensure!(is_authority && signs_certificates, "{} is not allowed to issue certificates", fields.subject());
    Ok(())
}

fn is_signed_by(certificate: &Certificate, issuer: &Certificate, algorithms: Algorithms<'_>) -> anyhow::Result<bool> {
    if certificate.tbs_certificate().issuer() != issuer.tbs_certificate().subject() {
        return Ok(false);
    }
    let algorithm_id = encode_algorithm_id(certificate.signature_algorithm())?;
    let candidates = algorithms.iter().copied().filter(|algorithm| *algorithm.signature_alg_id() == *algorithm_id);
    let message = certificate.tbs_certificate().to_der()?;
    verify_signature(issuer, &Vec::from_iter(candidates), &message, certificate.signature().raw_bytes())
}

/// Returns whether one of `algorithms` accepts `signature` for the public key of `signer`.
pub(super) fn verify_signature(
    signer: &Certificate,
    algorithms: Algorithms<'_>,
    message: &[u8],
    signature: &[u8],
) -> anyhow::Result<bool> {
    let key_info = signer.tbs_certificate().subject_public_key_info();
    let key_algorithm_id = encode_algorithm_id(&key_info.algorithm)?;
    let key = key_info.subject_public_key.as_bytes().context("the public key is not a whole number of bytes")?;
    Ok(algorithms.iter().any(|algorithm| {
        *algorithm.public_key_alg_id() == *key_algorithm_id
            && algorithm.verify_signature(key, message, signature).is_ok()
    }))
}

/// rustls identifies an algorithm by the contents of this sequence, without its tag and length.
fn encode_algorithm_id(algorithm: &AlgorithmIdentifier) -> anyhow::Result<Vec<u8>> {
    let sequence = algorithm.to_der()?;
    Ok(sequence[sequence.len() - usize::try_from(algorithm.value_len()?)?..].to_vec())
}

/// As in libpq, a leading `*` matches one label.
pub(super) fn verify_common_name(certificate: &Certificate, server_name: &ServerName<'_>) -> anyhow::Result<()> {
    let common_name = certificate.tbs_certificate().subject().common_name()?.map(String::from).unwrap_or_default();
    let host = server_name.to_str();
    let is_match = match (common_name.strip_prefix("*."), host.split_once('.'), server_name) {
        (Some(expected), Some((_, domain)), ServerName::DnsName(_)) => domain.eq_ignore_ascii_case(expected),
        _ => host.eq_ignore_ascii_case(&common_name),
    };
    ensure!(is_match, "it is not valid for name {host:?}; its common name is {common_name:?}");
    Ok(())
}
