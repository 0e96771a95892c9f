-- Format 1. Timestamps from a host's clock are Unix milliseconds, and states are the A2A TaskState numbers.
--
-- Text is escaped, and a column named `…_key` holds text of any length in a form that fits an index; see values.rs.
--
-- A write is one statement, so a frozen host holds no lock; the exception is the retry after a write conflict, which
-- idle_in_transaction_session_timeout bounds. Locks are taken in one order, which prevents deadlocks: tasks by id, then
-- their child rows, then state, then totals by key.

CREATE TABLE hosts (
    id bigint PRIMARY KEY,
    expires timestamptz NOT NULL,
    -- The period in which this host has been connected long enough to declare another host's lease expired.
    steady tstzrange NOT NULL
);

-- Task counts and bytes by owner, agent and state, so that no total needs a scan. State 0 counts the bytes that are not
-- task logs. The counters are sharded to reduce lock contention, so only the sum over all shards is meaningful.
CREATE TABLE totals (
    tenant text COLLATE "C" NOT NULL,
    caller_key bytea NOT NULL,
    agent text COLLATE "C" NOT NULL,
    state bigint NOT NULL,
    shard integer NOT NULL,
    tasks bigint NOT NULL,
    bytes bigint NOT NULL,
    PRIMARY KEY (tenant, caller_key, agent, state, shard)
) WITH (fillfactor = 50);

CREATE TABLE tasks (
    id text COLLATE "C" PRIMARY KEY,
    tenant text COLLATE "C" NOT NULL,
    caller text NOT NULL,
    context text NOT NULL,
    agent text COLLATE "C" NOT NULL,
    skill text NOT NULL,
    version text COLLATE "C" NOT NULL,
    parent text COLLATE "C",
    created bigint NOT NULL,
    state bigint NOT NULL,
    updated bigint NOT NULL,
    seq bigint NOT NULL,
    status_seq bigint NOT NULL,
    message_seq bigint NOT NULL,
    turn_seq bigint NOT NULL,
    read_seq bigint NOT NULL,
    fence bigint NOT NULL,
    holder bigint,
    restarts bigint NOT NULL,
    has_webhooks boolean NOT NULL,
    bytes bigint NOT NULL,
    -- The version for optimistic concurrency control. Starts at 1 and is incremented by every write.
    revision bigint NOT NULL,
    caller_key bytea NOT NULL,
    context_key bytea NOT NULL,
    -- The entire log of a task that ended in its first commit. Other tasks have their log in `segments`.
    log bytea
) WITH (fillfactor = 90);
CREATE INDEX tasks_by_group ON tasks (tenant, caller_key, agent, state, updated, id);
CREATE INDEX tasks_by_context ON tasks (context_key, tenant, caller_key, updated, id);
CREATE INDEX tasks_by_parent ON tasks (parent, created, id) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_holder ON tasks (holder) WHERE holder IS NOT NULL;

CREATE TABLE segments (
    task text COLLATE "C" NOT NULL,
    last_seq bigint NOT NULL,
    has_messages boolean NOT NULL,
    has_artifacts boolean NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (task, last_seq)
);
CREATE INDEX segments_with_messages ON segments (task, last_seq) WHERE has_messages;
CREATE INDEX segments_with_artifacts ON segments (task, last_seq) WHERE has_artifacts;

CREATE TABLE checkpoints (
    task text COLLATE "C" PRIMARY KEY,
    state bytea NOT NULL
);

CREATE TABLE webhooks (
    task text COLLATE "C" NOT NULL,
    id_key bytea NOT NULL,
    place bigint GENERATED ALWAYS AS IDENTITY,
    tenant text COLLATE "C" NOT NULL,
    webhook text NOT NULL,
    delivered bigint NOT NULL,
    -- The last sequence number of the task's log, copied here so that this row's lock serializes a new event with the
    -- release of a claim.
    owed bigint NOT NULL,
    failures bigint NOT NULL DEFAULT 0,
    -- NULL while no delivery is pending.
    due timestamptz,
    claim bigint,
    claimant bigint,
    PRIMARY KEY (task, id_key)
);
CREATE INDEX webhooks_due ON webhooks (due) WHERE due IS NOT NULL;
CREATE INDEX webhooks_claimed ON webhooks (claimant) WHERE claimant IS NOT NULL;

CREATE TABLE state (
    tenant text COLLATE "C" NOT NULL,
    caller_key bytea NOT NULL,
    context_key bytea NOT NULL,
    agent text COLLATE "C" NOT NULL,
    -- The first 512 bytes of the key, for approximate index order, and the SHA-256 of the entire key.
    key_start bytea NOT NULL,
    key_hash bytea NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    -- The bytes charged to the tenant.
    bytes bigint NOT NULL,
    PRIMARY KEY (tenant, caller_key, context_key, agent, key_start, key_hash)
);

CREATE TABLE plugins (
    digest text COLLATE "C" PRIMARY KEY,
    -- The tenant that is charged for its storage: the first to store it.
    tenant text COLLATE "C" NOT NULL,
    added bigint NOT NULL,
    manifest text NOT NULL,
    wasm bytea NOT NULL
);

CREATE TABLE deployments (
    id bigint GENERATED ALWAYS AS IDENTITY,
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    digest text COLLATE "C",
    source bigint NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (tenant, name, id)
);

CREATE TABLE usage (
    at bigint NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    tasks numeric NOT NULL,
    turns numeric NOT NULL,
    failures numeric NOT NULL,
    cpu_micros numeric NOT NULL,
    bytes_in numeric NOT NULL,
    bytes_out numeric NOT NULL,
    tokens numeric NOT NULL,
    PRIMARY KEY (at, tenant, agent)
);

-- Disable TOAST compression: it is slower than the disk, and adds to commit latency.
ALTER TABLE tasks ALTER log SET STORAGE EXTERNAL;
ALTER TABLE segments ALTER body SET STORAGE EXTERNAL;
ALTER TABLE checkpoints ALTER state SET STORAGE EXTERNAL;
ALTER TABLE state ALTER value SET STORAGE EXTERNAL;
ALTER TABLE plugins ALTER wasm SET STORAGE EXTERNAL;
