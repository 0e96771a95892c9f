-- Format 1. Timestamps are Unix milliseconds, and states are the A2A TaskState numbers.

-- One row for each owner, agent and state that has had tasks. It makes totals O(1), and lets one narrow index of tasks
-- serve every listing. State 0 counts the bytes that are not task logs.
CREATE TABLE groups (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    agent TEXT NOT NULL,
    state INTEGER NOT NULL,
    tasks INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    UNIQUE (tenant, caller, agent, state)
);
CREATE INDEX groups_active ON groups (id) WHERE state IN (1, 2);

CREATE TABLE tasks (
    row INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    context TEXT NOT NULL,
    agent TEXT NOT NULL,
    skill TEXT NOT NULL,
    version TEXT NOT NULL,
    parent TEXT,
    created INTEGER NOT NULL,
    state INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    status_seq INTEGER NOT NULL,
    message_seq INTEGER NOT NULL,
    turn_seq INTEGER NOT NULL,
    read_seq INTEGER NOT NULL,
    fence INTEGER NOT NULL,
    holder INTEGER,
    restarts INTEGER NOT NULL,
    has_webhooks INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    group_id INTEGER NOT NULL,
    -- The entire log of a task that ended in its first commit. Other tasks have their log in `segments`.
    log BLOB,
    UNIQUE (id, tenant, caller)
);
CREATE INDEX tasks_by_group ON tasks (group_id, updated);
CREATE INDEX tasks_by_context ON tasks (context, tenant, caller, updated);
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;

CREATE TABLE segments (
    task INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    has_messages INTEGER NOT NULL,
    has_artifacts INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (task, last_seq)
);
CREATE INDEX segments_with_artifacts ON segments (task, last_seq) WHERE has_artifacts;

CREATE TABLE checkpoints (
    task INTEGER PRIMARY KEY,
    state BLOB NOT NULL
);

CREATE TABLE webhooks (
    task INTEGER NOT NULL,
    id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    webhook TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    -- NULL while no delivery is pending.
    due INTEGER,
    claim INTEGER,
    UNIQUE (task, id)
);
CREATE INDEX webhooks_due ON webhooks (due, tenant) WHERE due IS NOT NULL;

CREATE TABLE state (
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    context TEXT NOT NULL,
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    UNIQUE (tenant, caller, context, agent, key)
);

CREATE TABLE plugins (
    digest TEXT NOT NULL UNIQUE,
    -- The tenant that is charged for its storage: the first to store it.
    tenant TEXT NOT NULL,
    added INTEGER NOT NULL,
    manifest TEXT NOT NULL,
    wasm BLOB NOT NULL
);

CREATE TABLE deployments (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT,
    source INTEGER NOT NULL,
    at INTEGER NOT NULL
);
CREATE INDEX deployments_by_name ON deployments (tenant, name, id);

CREATE TABLE usage (
    at INTEGER NOT NULL,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    tasks INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    cpu_micros INTEGER NOT NULL,
    bytes_in INTEGER NOT NULL,
    bytes_out INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (at, tenant, agent)
) WITHOUT ROWID;
