//! Builds a tenant's router on first use, on a blocking thread. A large index takes seconds, which must delay neither
//! the catalog nor an I/O thread.

use std::sync::{Arc, OnceLock};

use tokio::sync::Mutex;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_config::Card;

use crate::routing::router::Router;

pub(super) struct LazyRouter {
    cards: Vec<(Id, Arc<Card>)>,
    default_agent: Option<Id>,
    router: OnceLock<Router>,
    /// Shared by all of a tenant's routers, so that a tenant occupies at most one thread.
    build_lock: Arc<Mutex<()>>,
}

impl LazyRouter {
    /// Returns `previous`, with its index and embeddings, if its inputs are the same.
    pub fn reuse_or_create(
        previous: Option<&Arc<Self>>,
        cards: Vec<(Id, Arc<Card>)>,
        default_agent: Option<Id>,
    ) -> Arc<Self> {
        match previous {
            Some(previous) if previous.default_agent == default_agent && previous.has_cards(&cards) => previous.clone(),
            _ => {
                let build_lock = previous.map(|previous| previous.build_lock.clone()).unwrap_or_default();
                Arc::new(Self { cards, default_agent, router: OnceLock::new(), build_lock })
            }
        }
    }

    pub async fn get_or_build(self: &Arc<Self>) -> a2a::Result<&Router> {
        if self.router.get().is_none() {
            // Boxed to keep the future of every later request small.
            Box::pin(self.clone().build_router()).await;
        }
        self.router.get().ok_or_else(|| ErrorKind::Internal.with_message("the routing index cannot be built"))
    }

    async fn build_router(self: Arc<Self>) {
        let build_guard = self.build_lock.clone().lock_owned().await;
        if self.router.get().is_some() {
            return;
        }
        // The build continues, and holds the lock, if the request is canceled. After a panic, `router` stays empty.
        let _ = tokio::task::spawn_blocking(move || {
            self.router.get_or_init(|| Router::new(self.cards.clone(), self.default_agent.clone()));
            drop(build_guard);
        })
        .await;
    }

    /// Compares pointers: the catalog keeps the `Arc` of a card that is unchanged.
    fn has_cards(&self, cards: &[(Id, Arc<Card>)]) -> bool {
        self.cards.len() == cards.len()
            && self.cards.iter().zip(cards).all(|(own, other)| own.0 == other.0 && Arc::ptr_eq(&own.1, &other.1))
    }
}

impl Drop for LazyRouter {
    fn drop(&mut self) {
        // A large index has millions of allocations to free.
        if let (Some(router), Ok(runtime)) = (self.router.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn_blocking(move || drop(router));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt as _;

    use super::*;

    fn create_cards(name: &str) -> Vec<(Id, Arc<Card>)> {
        vec![(name.into(), Arc::default())]
    }

    #[tokio::test]
    async fn a_build_in_progress_delays_only_its_own_tenants_requests() {
        let cards = create_cards("first");
        let first_router = LazyRouter::reuse_or_create(None, cards.clone(), None);
        assert!(Arc::ptr_eq(&first_router, &LazyRouter::reuse_or_create(Some(&first_router), cards, None)));
        let build_guard = first_router.build_lock.lock().await;

        let second_router = LazyRouter::reuse_or_create(Some(&first_router), create_cards("second"), None);
        assert!(second_router.get_or_build().now_or_never().is_none());
        let other_tenant_router = LazyRouter::reuse_or_create(None, create_cards("other"), None);
        assert!(other_tenant_router.get_or_build().await.is_ok());

        drop(build_guard);
        assert!(second_router.get_or_build().await.is_ok());
        assert!(first_router.router.get().is_none());
    }
}
