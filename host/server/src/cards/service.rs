//! Builds, signs and caches the card for a request.

use std::{path::PathBuf, sync::Arc};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use warren_host_a2a::{self as a2a, ErrorKind, Version};
use warren_host_config::Config;
use warren_host_core::RequestContext;

use super::{
    builder::CardBuilder,
    cache::{CardCache, SerializedDocument},
    public_address::PublicAddress,
    signing::CardSigner,
    v03::add_v03_fields,
};
use crate::{base::Base, reloading_files::ReloadingFiles, request::Request};

pub(crate) struct CardService {
    signer: ReloadingFiles<CardSigner>,
    cache: CardCache,
}

impl CardService {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        if config.server.signing_key.is_some() && config.server.public_url.is_none() {
            tracing::warn!("without server.public_url, cards are signed only for clients on this machine");
        }
        let signer = ReloadingFiles::new("server.signing_key", get_key_path(config), CardSigner::from_pem)?;
        Ok(Self { signer, cache: CardCache::new() })
    }

    pub(super) fn get_public_card(
        &self,
        request: &Request,
        base: Base<'_>,
        address: &PublicAddress,
    ) -> a2a::Result<SerializedDocument> {
        let builder = CardBuilder::new(&request.catalog, base, address)?;
        let signer = self.get_signer_for_address(request, address);
        let key_id = signer.as_ref().map_or("", |signer| &signer.key_id);
        let include_v03 = request.catalog.config.server.supports_version("0.3")
            && !matches!(request.parse_version(), Ok(Version::V1));
        let cache_key = format!("{base} {} {} {include_v03} {key_id}", address.url, address.grpc_address);
        Ok(self.cache.get_or_build(&request.catalog, &cache_key, || {
            let card = builder.build_public_card();
            // Hashes the unsigned card: ECDSA signatures are randomized, and every host must return the same ETag.
            let etag = hex::encode(&digest(&SHA256, format!("{cache_key} {card}").as_bytes()).as_ref()[..16]);
            let body = finalize_card(card, signer.as_deref(), address, include_v03).to_string().into();
            SerializedDocument { body, etag }
        }))
    }

    pub(super) fn build_jwks(&self, request: &Request) -> a2a::Result<SerializedDocument> {
        let signer = self.get_signer(request).ok_or_else(|| {
            ErrorKind::NotFound.with_message("cards are not signed, since server.signing_key is not set")
        })?;
        let body = json!({ "keys": [signer.public_key] }).to_string().into();
        Ok(SerializedDocument { body, etag: signer.key_id.clone() })
    }

    /// Returns the card in the format of `context.version`.
    pub fn build_extended_card(&self, request: &Request, context: &RequestContext) -> a2a::Result<Value> {
        let base = Base { tenant: &context.tenant.name, agent: context.agent.as_ref().map(|agent| &**agent.name()) };
        let address = PublicAddress::from_request(request)?;
        let builder = CardBuilder::new(&request.catalog, base, &address)?;
        if !builder.has_extended_card() {
            return Err(
                ErrorKind::UnsupportedOperation.with_message(format_args!("there is no extended card for {base}"))
            );
        }
        if context.caller.name.is_empty() {
            return Err(ErrorKind::Unauthenticated.with_message("the extended card needs a credential"));
        }
        let signer = self.get_signer_for_address(request, &address);
        Ok(finalize_card(builder.build_extended_card(), signer.as_deref(), &address, context.version == Version::V03))
    }

    fn get_signer(&self, request: &Request) -> Option<Arc<CardSigner>> {
        self.signer.get_current(get_key_path(&request.catalog.config))
    }

    /// Returns `None` if the client controls the URL, which would let it obtain a signed card for any address.
    fn get_signer_for_address(&self, request: &Request, address: &PublicAddress) -> Option<Arc<CardSigner>> {
        self.get_signer(request).filter(|_| address.is_trusted)
    }
}

fn get_key_path(config: &Config) -> Option<[PathBuf; 1]> {
    config.server.signing_key.as_ref().map(|path| [config.base_directory.join(path)])
}

/// Signs before adding the 0.3 fields, because a verifier discards those.
fn finalize_card(mut card: Value, signer: Option<&CardSigner>, address: &PublicAddress, include_v03: bool) -> Value {
    if let Some(signer) = signer {
        card["signatures"] = signer.sign_card(&card, &address.url);
    }
    if include_v03 {
        add_v03_fields(&mut card);
    }
    card
}
