//! Constructors of test data.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use warren_host_a2a::{
    Artifact, ArtifactChunk, Id, Message, Part, Placement, PushConfig, Role, State, TaskStatus, Timestamp, Version,
    generate_id,
};
use warren_host_store::{
    Change, ClientMessage, EncodedBatch, LogEntry, Owner, StateKey, TaskKey, TaskRecord, Transition, Webhook,
};

pub const HOUR: Duration = Duration::from_secs(3600);

/// Names that a database might alter, conflate or reject. The long ones are incompressible and differ only in their
/// last character.
pub fn generate_edge_case_names() -> Vec<String> {
    let mut rng = StdRng::seed_from_u64(1);
    let long_prefix: String = (0..4000).map(|_| rng.random_range('\u{4e00}'..'\u{9fff}')).collect();
    let short_names =
        ["a", "A", "a ", "a\0", "a\0b", "a\u{1}", "a\u{1}\u{1}", "a\u{2}", "é", "e\u{301}", "\u{10ffff}", "'; --%_\\"];
    short_names
        .into_iter()
        .map(String::from)
        .chain(["1", "2", "3", "4"].map(|suffix| format!("{long_prefix}{suffix}")))
        .collect()
}

pub fn create_client_message(text: &str) -> LogEntry {
    LogEntry::Received(ClientMessage {
        message: Message::new(Role::User, vec![Part::text(text)]),
        params: Default::default(),
    })
}

pub fn create_status(state: State) -> LogEntry {
    LogEntry::Status(TaskStatus::now(state, None))
}

pub fn create_status_at(state: State, millis: i64) -> LogEntry {
    LogEntry::Status(TaskStatus { state, message: None, timestamp: Timestamp::from_millis(millis) })
}

pub fn create_status_with_text(state: State, text: &str) -> LogEntry {
    LogEntry::Status(TaskStatus::now(state, Some(Message::new(Role::Agent, vec![Part::text(text)]))))
}

pub fn create_chunk(text: &str) -> LogEntry {
    let artifact = Artifact {
        artifact_id: "out".into(),
        name: None,
        description: None,
        parts: vec![Part::text(text)],
        metadata: None,
        extensions: Vec::new(),
    };
    LogEntry::Artifact(ArtifactChunk { artifact, append: true, last_chunk: false })
}

pub fn create_change(key: &TaskKey, transition: Transition, entries: &[LogEntry]) -> Change {
    Change::new(key.clone(), transition, EncodedBatch::encode(entries).unwrap())
}

/// Output of the runner that holds the fencing token of `record` and has read all of its messages.
pub fn create_advance(record: &TaskRecord, entries: &[LogEntry]) -> Change {
    create_change(
        &record.key,
        Transition::Advance {
            fencing_token: record.fencing_token,
            turn_seq: record.turn_seq,
            read_seq: record.message_seq,
        },
        entries,
    )
}

pub fn create_cancel(key: &TaskKey) -> Change {
    create_change(key, Transition::Cancel, &[create_status(State::Canceled)])
}

pub fn create_takeover(record: &TaskRecord) -> Change {
    create_change(&record.key, Transition::TakeOver { fencing_token: record.fencing_token }, &[])
}

pub fn create_webhook(id: &str, url: &str) -> Webhook {
    let config = PushConfig { id: Some(id.into()), task_id: None, url: url.into(), token: None, authentication: None };
    Webhook { id: id.into(), config, version: Version::V1 }
}

/// A key in the context of the default [`TaskTemplate`].
pub fn create_state_key(key: &str) -> StateKey {
    let TaskTemplate { tenant, caller, agent, context, .. } = TaskTemplate::default();
    StateKey {
        tenant: tenant.into(),
        agent: agent.into(),
        caller: caller.into(),
        context_id: context.into(),
        key: key.into(),
    }
}

/// Keys with the same task id and other owners, who must not see the task.
pub fn create_foreign_keys(key: &TaskKey) -> [TaskKey; 2] {
    let Owner { tenant, caller } = key.owner.clone();
    [Owner { tenant, caller: "mallory".into() }, Owner { tenant: "rival".into(), caller }]
        .map(|owner| TaskKey { owner, id: key.id.clone() })
}

/// A task to create.
#[derive(Clone)]
pub struct TaskTemplate<'a> {
    pub tenant: &'a str,
    pub caller: &'a str,
    pub agent: &'a str,
    pub context: &'a str,
    pub version: &'a str,
    pub parent: Option<Id>,
    pub timestamp: i64,
}

impl Default for TaskTemplate<'_> {
    fn default() -> Self {
        Self {
            tenant: "acme",
            caller: "alice",
            agent: "echo",
            context: "chat",
            version: "v1",
            parent: None,
            timestamp: 1000,
        }
    }
}

impl TaskTemplate<'_> {
    pub fn build(&self, state: State) -> Change {
        self.build_with_entries(&[create_client_message("hello"), create_status_at(state, self.timestamp)])
    }

    pub fn build_with_entries(&self, entries: &[LogEntry]) -> Change {
        let key =
            TaskKey { owner: Owner { tenant: self.tenant.into(), caller: self.caller.into() }, id: generate_id() };
        let placement = Placement { agent: self.agent.into(), skill: "skill".into(), version: self.version.into() };
        create_change(
            &key,
            Transition::Create { context_id: self.context.into(), placement, parent_id: self.parent.clone() },
            entries,
        )
    }
}
