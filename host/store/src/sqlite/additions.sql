-- Additions to format 1. Warren 0.1.0 ignores them, and the triggers keep them current while it has the database.

-- One row for each agent's shared state (empty caller and context) and each of its contexts that has state. A context
-- that has a task may lack its row, because its state is deleted with its last task.
CREATE TABLE state_scopes (
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    context TEXT NOT NULL,
    agent TEXT NOT NULL,
    -- An upper bound of the time of the last write and, for shared state, of the agent's last turn. It is set one
    -- second ahead, so that the row is rewritten at most once a second.
    updated INTEGER NOT NULL,
    PRIMARY KEY (tenant, caller, context, agent)
) WITHOUT ROWID;
CREATE INDEX state_scopes_by_time ON state_scopes (tenant, updated);

-- The age of existing state is unknown, so its retention period starts now.
INSERT INTO state_scopes SELECT DISTINCT tenant, caller, context, agent, (unixepoch() + 1) * 1000 FROM state;

CREATE TRIGGER touch_state_scope AFTER INSERT ON state BEGIN
    INSERT INTO state_scopes
    VALUES (new.tenant, new.caller, new.context, new.agent, CAST(unixepoch('subsec') * 1000 AS INTEGER) + 1000)
    ON CONFLICT DO UPDATE SET updated = excluded.updated WHERE updated <= excluded.updated - 1000;
END;

CREATE TRIGGER delete_empty_state_scope AFTER DELETE ON state
WHEN NOT EXISTS (
    SELECT 1 FROM state WHERE (tenant, caller, context, agent) = (old.tenant, old.caller, old.context, old.agent))
BEGIN
    DELETE FROM state_scopes WHERE (tenant, caller, context, agent) = (old.tenant, old.caller, old.context, old.agent);
END;

CREATE TRIGGER touch_shared_state_on_usage_insert AFTER INSERT ON usage BEGIN
    UPDATE state_scopes SET updated = CAST(unixepoch('subsec') * 1000 AS INTEGER) + 1000
    WHERE (tenant, caller, context, agent) = (new.tenant, '', '', new.agent);
END;

CREATE TRIGGER touch_shared_state_on_usage_update AFTER UPDATE ON usage BEGIN
    UPDATE state_scopes SET updated = CAST(unixepoch('subsec') * 1000 AS INTEGER) + 1000
    WHERE (tenant, caller, context, agent) = (new.tenant, '', '', new.agent);
END;
