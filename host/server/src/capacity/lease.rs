//! The capacity that one request holds until the last byte of its response has been written.

use std::{mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use warren_host_a2a::{self as a2a, ErrorKind, Id};
use warren_host_budget::{Budget, Permit, record_refusal};
use warren_host_core::Tenant;

use super::{
    budgets::ServerBudgets,
    connections::{CONNECTION_BYTES, ConnectionSlot, UNAUTHENTICATED_LABEL},
};

const PROBE_LABEL: &str = "@probe";
const QUOTA_RETRY_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct RequestLease {
    budgets: Arc<ServerBudgets>,
    slot: Arc<ConnectionSlot>,
    state: Mutex<LeaseState>,
}

struct LeaseState {
    admission: Option<(RequestClass, Permit)>,
    response_permit: Option<Permit>,
    unadmitted_bytes: u64,
}

#[derive(Clone, Copy)]
enum RequestClass {
    Tenant,
    Admin,
    Probe,
}

impl RequestLease {
    pub fn new(budgets: Arc<ServerBudgets>, slot: Arc<ConnectionSlot>, version: http::Version) -> Arc<Self> {
        // An HTTP/1.1 connection has one request at a time, so the connection limit already covers it.
        let unadmitted_bytes = if version == http::Version::HTTP_2 { CONNECTION_BYTES } else { 0 };
        if unadmitted_bytes > 0 {
            slot.add_unadmitted_bytes(unadmitted_bytes);
        }
        let state = Mutex::new(LeaseState { admission: None, response_permit: None, unadmitted_bytes });
        Arc::new(Self { budgets, slot, state })
    }

    /// Counts an authenticated request toward the tenant's fair share and its `quota.connections`.
    pub fn admit_tenant(&self, tenant: &Tenant) -> a2a::Result<()> {
        let budget = &self.budgets.tenant_requests;
        let result = budget.try_acquire(&tenant.name, 1).map_err(Into::into).and_then(|permit| {
            match tenant.config.quota.connections {
                Some(quota) if budget.get_held(&tenant.name) > quota as u64 => {
                    record_refusal("open_requests", &tenant.name);
                    let detail =
                        format_args!("the tenant is at its limit of {quota} open requests (quota.connections)");
                    Err(ErrorKind::ResourceExhausted.with_message(detail).with_retry_after(QUOTA_RETRY_DELAY))
                }
                _ => Ok(permit),
            }
        });
        self.set_admission(RequestClass::Tenant, &tenant.name, result)
    }

    /// Uses the admin API's reserved capacity, which is shared between the operator and each tenant's deploy key.
    pub fn admit_admin(&self, holder: &Id) -> a2a::Result<()> {
        let result = self.budgets.admin_requests.try_acquire(holder, 1).map_err(Into::into);
        self.set_admission(RequestClass::Admin, holder, result)
    }

    /// A probe is never refused: beyond the reserved capacity, it is only not protected from eviction.
    pub fn admit_probe(&self) {
        let label = PROBE_LABEL.into();
        if let Some(permit) = self.budgets.probe_requests.acquire_if_available(&label, 1) {
            let _ = self.set_admission(RequestClass::Probe, &label, Ok(permit));
        }
    }

    /// Replaces any earlier admission.
    fn set_admission(&self, class: RequestClass, holder: &Id, result: a2a::Result<Permit>) -> a2a::Result<()> {
        self.slot.attribute_request(holder, result.is_ok());
        let permit = result?;
        let mut state = self.state.lock();
        self.slot.subtract_unadmitted_bytes(mem::take(&mut state.unadmitted_bytes));
        if state.admission.replace((class, permit)).is_some() {
            self.slot.end_admitted_request();
        }
        Ok(())
    }

    /// Reserves memory for the request's body, from the share of whoever the request was admitted for.
    pub async fn reserve_body(&self, byte_count: u64, timeout: Duration) -> a2a::Result<Permit> {
        let (budget, holder) = self.get_body_budget();
        if timeout.is_zero() {
            return Ok(budget.try_acquire(&holder, byte_count)?);
        }
        Ok(budget.acquire(&holder, byte_count, timeout).await?)
    }

    fn get_body_budget(&self) -> (&Budget, Id) {
        match &self.state.lock().admission {
            Some((RequestClass::Tenant, permit)) => (&self.budgets.tenant_bodies, permit.tenant().clone()),
            Some((RequestClass::Admin, permit)) => (&self.budgets.admin_bodies, permit.tenant().clone()),
            _ => (&self.budgets.unauthenticated_bodies, UNAUTHENTICATED_LABEL.into()),
        }
    }

    pub fn hold_response_permit(&self, permit: Permit) {
        self.state.lock().response_permit = Some(permit);
    }
}

impl Drop for RequestLease {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        self.slot.subtract_unadmitted_bytes(state.unadmitted_bytes);
        if state.admission.is_some() {
            self.slot.end_admitted_request();
        }
    }
}
