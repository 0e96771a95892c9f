//! The cache of serialized public cards.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use quick_cache::{Weighter, sync::Cache};
use warren_host_core::Catalog;

/// A card contains the client's `Host` header, so the number of distinct cards is unbounded.
const MAX_CACHE_BYTES: u64 = 16 << 20;

/// A low estimate keeps the shard count low, so that a large card still fits in one shard.
const ESTIMATED_CARD_COUNT: usize = 256;

#[derive(Clone)]
pub(super) struct SerializedDocument {
    pub body: Bytes,
    pub etag: String,
}

#[derive(Clone)]
struct CacheEntry {
    /// The snapshot that the card was built from. The `Weak` prevents a later snapshot from reusing its address.
    catalog: Weak<Catalog>,
    card: SerializedDocument,
}

#[derive(Clone)]
struct ByteWeighter;

impl Weighter<String, CacheEntry> for ByteWeighter {
    fn weight(&self, key: &String, entry: &CacheEntry) -> u64 {
        (key.len() + entry.card.body.len()) as u64
    }
}

pub(super) struct CardCache(Cache<String, CacheEntry, ByteWeighter>);

impl CardCache {
    pub fn new() -> Self {
        Self(Cache::with_weighter(ESTIMATED_CARD_COUNT, MAX_CACHE_BYTES, ByteWeighter))
    }

    /// An entry that was built from another catalog snapshot is a miss.
    pub fn get_or_build(
        &self,
        catalog: &Arc<Catalog>,
        key: &str,
        build_card: impl FnOnce() -> SerializedDocument,
    ) -> SerializedDocument {
        if let Some(entry) = self.0.get(key).filter(|entry| entry.catalog.as_ptr() == Arc::as_ptr(catalog)) {
            return entry.card;
        }
        let card = build_card();
        self.0.insert(key.into(), CacheEntry { catalog: Arc::downgrade(catalog), card: card.clone() });
        card
    }
}
