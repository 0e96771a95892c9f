//! The capacities of the server's budgets, which follow the descriptor limit and the catalog.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use warren_host_budget::Budget;
use warren_host_core::{BufferCapacities, Catalog};

use super::connections::{CONNECTION_BYTES, ConnectionTable};

const MIN_CONNECTIONS: u64 = 32;
const MAX_DESCRIPTORS: u64 = 200_000;

/// The limit on open requests of the admin API, and on those of probes.
const MAX_RESERVED_REQUESTS: u64 = 256;

pub(crate) struct ServerBudgets {
    pub(super) tenant_requests: Budget,
    pub(super) admin_requests: Budget,
    pub(super) probe_requests: Budget,
    pub(super) tenant_bodies: Budget,
    pub(super) admin_bodies: Budget,
    /// For a gRPC request whose `tenant` field is not its first.
    pub(super) unauthenticated_bodies: Budget,
    connections: Arc<ConnectionTable>,
    max_connections: u64,
    /// The values of [`get_inputs`] that the capacities were computed from.
    applied_inputs: [AtomicU64; 4],
    update_lock: Mutex<()>,
}

impl ServerBudgets {
    pub fn new(catalog: &Catalog) -> Arc<Self> {
        let budgets = Self {
            tenant_requests: Budget::new("open_requests", 0),
            admin_requests: Budget::new("admin_requests", 0),
            probe_requests: Budget::new("probe_requests", 0),
            tenant_bodies: Budget::new("request_body_bytes", 0),
            admin_bodies: Budget::new("admin_body_bytes", 0),
            unauthenticated_bodies: Budget::new("unauthenticated_body_bytes", 0),
            connections: ConnectionTable::new(),
            // The other quarter is for plugins, the store and outbound calls.
            max_connections: raise_descriptor_limit().min(MAX_DESCRIPTORS) / 4 * 3,
            applied_inputs: Default::default(),
            update_lock: Mutex::default(),
        };
        budgets.probe_requests.set_shared(false);
        budgets.unauthenticated_bodies.set_shared(false);
        budgets.apply_catalog(catalog);
        Arc::new(budgets)
    }

    pub fn connections(&self) -> &Arc<ConnectionTable> {
        &self.connections
    }

    /// Takes no lock unless an input has changed.
    pub fn apply_catalog(&self, catalog: &Catalog) {
        let inputs = get_inputs(catalog);
        if self.applied_inputs.each_ref().map(|input| input.load(Relaxed)) == inputs {
            return;
        }
        let _guard = self.update_lock.lock();
        let [buffer_memory, tenant_count, max_body, max_plugin_size] = inputs;
        let capacities = BufferCapacities::new(buffer_memory);
        let connection_count =
            (capacities.connections / CONNECTION_BYTES).min(self.max_connections).max(MIN_CONNECTIONS);
        let reserved_count = (connection_count / 16).min(MAX_RESERVED_REQUESTS);
        self.connections.set_capacity(connection_count);
        self.admin_requests.set_capacity(reserved_count);
        self.probe_requests.set_capacity(reserved_count);
        // Two more reserves stay free for connections whose request has not arrived yet.
        self.tenant_requests.set_capacity(connection_count - 4 * reserved_count);
        self.tenant_requests.set_shared(tenant_count > 1);
        // Twice the largest body, because a tenant cannot have a whole budget.
        self.tenant_bodies.set_capacity(capacities.request_bodies.max(max_body.saturating_mul(2)));
        self.tenant_bodies.set_shared(tenant_count > 1);
        self.admin_bodies.set_capacity(max_plugin_size.max(max_body).saturating_mul(2));
        self.unauthenticated_bodies.set_capacity(max_body);
        for (applied_input, input) in self.applied_inputs.iter().zip(inputs) {
            applied_input.store(input, Relaxed);
        }
    }
}

fn get_inputs(catalog: &Catalog) -> [u64; 4] {
    let server = &catalog.config.server;
    [catalog.buffer_memory, catalog.tenants.len() as u64, server.max_body.0, server.max_plugin_size.0]
}

/// Raises the descriptor limit to its hard limit, and returns it.
fn raise_descriptor_limit() -> u64 {
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: hard_limit, maximum: hard_limit }) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
