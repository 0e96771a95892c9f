//! Deduplicates values that are in use or being computed. Unlike a cache, it keeps none alive.

use std::{
    collections::HashMap,
    hash::Hash,
    ops::Deref,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub(super) struct SharedValues<K, V>(Mutex<HashMap<K, Weak<OnceCell<V>>>>);

/// An initialized cell.
pub(super) struct SharedValue<V>(Arc<OnceCell<V>>);

impl<K, V> Default for SharedValues<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> SharedValues<K, V> {
    /// If the caller that runs `compute` fails or is canceled, the next waiting caller runs its own.
    pub async fn get_or_compute<E>(
        &self,
        key: K,
        compute: impl Future<Output = Result<V, E>>,
    ) -> Result<SharedValue<V>, E> {
        let cell = self.get_cell(key);
        cell.get_or_try_init(|| compute).await?;
        Ok(SharedValue(cell))
    }

    fn get_cell(&self, key: K) -> Arc<OnceCell<V>> {
        let mut cells = self.0.lock();
        if let Some(cell) = cells.get(&key).and_then(Weak::upgrade) {
            return cell;
        }
        // Purging only before the map would grow takes amortized constant time.
        if cells.len() == cells.capacity() {
            cells.retain(|_, cell| cell.strong_count() > 0);
            let live_count = cells.len();
            cells.reserve(live_count);
        }
        let cell = Arc::new(OnceCell::new());
        cells.insert(key, Arc::downgrade(&cell));
        cell
    }
}

impl<V> Clone for SharedValue<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<V> Deref for SharedValue<V> {
    type Target = V;

    fn deref(&self) -> &V {
        self.0.get().expect("`get_or_compute` returns only initialized cells")
    }
}
