//! The task state machine: which changes a stored task accepts, and the record that results.

use warren_host_a2a::{Id, Placement, State};

use crate::{
    log::EncodedBatch,
    task::{TaskKey, TaskRecord},
    webhook::Webhook,
};

#[derive(Clone, Debug)]
pub enum Transition {
    /// The batch begins with the client's message and a status.
    Create {
        context_id: Id,
        placement: Placement,
        parent_id: Option<Id>,
    },
    /// Output of the runner that holds `fencing_token`. Rejected if it would interrupt the task while a client message
    /// after `read_seq` is unread.
    Advance {
        fencing_token: u64,
        turn_seq: u64,
        read_seq: u64,
    },
    /// A client message starts the next turn of an interrupted task.
    Resume,
    /// A client message is appended to an active task.
    Join,
    Cancel,
    /// This host takes over an active task from the runner that held `fencing_token`.
    TakeOver {
        fencing_token: u64,
    },
}

#[derive(Debug)]
pub struct Change {
    pub key: TaskKey,
    pub transition: Transition,
    pub batch: EncodedBatch,
    pub checkpoint: Option<Vec<u8>>,
    /// An inline push config. It is registered before the batch, so it receives the batch's events.
    pub webhook: Option<Webhook>,
}

#[derive(Debug)]
pub enum CommitResult {
    /// The updated record.
    Committed(TaskRecord),
    /// The current record, which does not allow the change, or `None` if the task does not exist.
    Rejected(Option<TaskRecord>),
}

impl Change {
    pub fn new(key: TaskKey, transition: Transition, batch: EncodedBatch) -> Self {
        Self { key, transition, batch, checkpoint: None, webhook: None }
    }

    /// Returns the record that results when the host `host_id` applies this change to `current`.
    pub fn apply(&self, current: Option<TaskRecord>, host_id: i64) -> CommitResult {
        let mut record = match (&self.transition, current) {
            (Transition::Create { context_id, placement, parent_id }, None) => {
                self.create_record(context_id, placement, parent_id, host_id)
            }
            (_, Some(record)) if self.is_allowed(&record) => record,
            (_, current) => return CommitResult::Rejected(current),
        };
        let previous_seq = record.seq;
        record.seq += self.batch.entry_count;
        record.log_bytes += self.batch.body.len() as u64;
        record.has_webhooks |= self.webhook.is_some();
        if let Some(position) = self.batch.last_client_message {
            record.message_seq = previous_seq + position;
        }
        if let Some((position, state, timestamp)) = self.batch.last_status {
            record.status_seq = previous_seq + position;
            record.state = state;
            record.updated_at = timestamp;
        }
        match self.transition {
            Transition::Create { .. } | Transition::Resume => {
                record.turn_seq = record.message_seq;
                record.read_seq = record.message_seq;
                record.restart_count = 0;
                record.fencing_token += 1;
                record.owner_host_id = Some(host_id);
            }
            Transition::Advance { turn_seq, read_seq, .. } if turn_seq != record.turn_seq => {
                record.turn_seq = turn_seq;
                record.read_seq = read_seq;
                record.restart_count = 0;
            }
            Transition::Advance { read_seq, .. } if self.checkpoint.is_some() => record.read_seq = read_seq,
            Transition::Advance { .. } | Transition::Join => {}
            Transition::Cancel => record.fencing_token += 1,
            Transition::TakeOver { .. } => {
                // The count depends on the previous owner, so it is updated first.
                record.restart_count = record.get_restart_count_after_takeover();
                record.fencing_token += 1;
                record.owner_host_id = Some(host_id);
            }
        }
        record.owner_host_id = record.owner_host_id.filter(|_| record.state.is_active());
        CommitResult::Committed(record)
    }

    fn is_allowed(&self, record: &TaskRecord) -> bool {
        match self.transition {
            Transition::Create { .. } => false,
            Transition::Advance { fencing_token, read_seq, .. } => {
                let interrupts_task = self.batch.last_status.is_some_and(|(_, state, _)| state.is_interrupted());
                record.state.is_active()
                    && record.fencing_token == fencing_token
                    && !(interrupts_task && record.message_seq > read_seq)
            }
            Transition::Resume => record.state.is_interrupted(),
            Transition::Join => record.state.is_active(),
            Transition::Cancel => !record.state.is_terminal(),
            Transition::TakeOver { fencing_token } => record.state.is_active() && record.fencing_token == fencing_token,
        }
    }

    fn create_record(
        &self,
        context_id: &Id,
        placement: &Placement,
        parent_id: &Option<Id>,
        host_id: i64,
    ) -> TaskRecord {
        TaskRecord {
            key: self.key.clone(),
            context_id: context_id.clone(),
            placement: placement.clone(),
            parent_id: parent_id.clone(),
            state: State::Submitted,
            created_at: self.batch.first_timestamp,
            updated_at: self.batch.first_timestamp,
            seq: 0,
            status_seq: 0,
            message_seq: 0,
            turn_seq: 0,
            read_seq: 0,
            fencing_token: 0,
            owner_host_id: Some(host_id),
            restart_count: 0,
            has_webhooks: false,
            log_bytes: 0,
        }
    }
}
