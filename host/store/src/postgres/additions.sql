-- Additions to format 1. Warren 0.1.0 ignores them, and the triggers also record the writes of such a host.
--
-- A scope's row is locked after its state rows and before the totals. `purge_state` locks it first, so it never waits
-- for a state row.

-- One row for each agent's shared state (empty caller and context) and each of its contexts that has state. A context
-- that has a task may lack its row, because its state is deleted with its last task.
CREATE TABLE state_scopes (
    tenant text COLLATE "C" NOT NULL,
    caller_key bytea NOT NULL,
    context_key bytea NOT NULL,
    agent text COLLATE "C" NOT NULL,
    -- An upper bound of the time of the last write and, for shared state, of the agent's last turn. It is set one
    -- second ahead, so that concurrent writers seldom wait for the row's lock.
    updated bigint NOT NULL,
    PRIMARY KEY (tenant, caller_key, context_key, agent)
);
-- The expression keeps the planner from choosing this index for a lookup by primary key.
CREATE INDEX state_scopes_by_time ON state_scopes ((tenant || ''), updated);

CREATE FUNCTION get_unix_millis() RETURNS bigint LANGUAGE sql STABLE
RETURN (extract(epoch FROM statement_timestamp()) * 1000)::bigint;

CREATE FUNCTION touch_state_scope() RETURNS trigger LANGUAGE plpgsql SET search_path = warren AS $$
BEGIN
    -- The shared lock keeps delete_empty_state_scopes from deleting the row before this write commits.
    PERFORM FROM state_scopes
    WHERE (tenant, caller_key, context_key, agent) = (NEW.tenant, NEW.caller_key, NEW.context_key, NEW.agent)
      AND updated + 0 > get_unix_millis()
    FOR KEY SHARE;
    IF NOT FOUND THEN
        INSERT INTO state_scopes
        VALUES (NEW.tenant, NEW.caller_key, NEW.context_key, NEW.agent, get_unix_millis() + 1000)
        ON CONFLICT ON CONSTRAINT state_scopes_pkey DO UPDATE SET updated = excluded.updated;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER touch_state_scope AFTER INSERT OR UPDATE ON state FOR EACH ROW EXECUTE FUNCTION touch_state_scope();

CREATE FUNCTION delete_empty_state_scopes() RETURNS trigger LANGUAGE plpgsql SET search_path = warren AS $$
DECLARE
    s record;
BEGIN
    FOR s IN SELECT DISTINCT tenant, caller_key, context_key, agent FROM deleted_state LOOP
        -- The emptiness check is a second statement, so that its snapshot is taken under the lock.
        PERFORM FROM state_scopes
        WHERE (tenant, caller_key, context_key, agent) = (s.tenant, s.caller_key, s.context_key, s.agent)
        FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        DELETE FROM state_scopes
        WHERE (tenant, caller_key, context_key, agent) = (s.tenant, s.caller_key, s.context_key, s.agent)
          AND NOT EXISTS (
              SELECT FROM state
              WHERE (tenant, caller_key, context_key, agent) = (s.tenant, s.caller_key, s.context_key, s.agent));
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER delete_empty_state_scopes AFTER DELETE ON state REFERENCING OLD TABLE AS deleted_state
FOR EACH STATEMENT EXECUTE FUNCTION delete_empty_state_scopes();

CREATE FUNCTION touch_shared_state() RETURNS trigger LANGUAGE plpgsql SET search_path = warren AS $$
BEGIN
    UPDATE state_scopes SET updated = get_unix_millis() + 1000
    WHERE (tenant, caller_key, context_key, agent) = (NEW.tenant, '', '', NEW.agent);
    RETURN NULL;
END $$;
CREATE TRIGGER touch_shared_state AFTER INSERT OR UPDATE ON usage FOR EACH ROW EXECUTE FUNCTION touch_shared_state();

-- The age of existing state is unknown, so its retention period starts now.
INSERT INTO state_scopes
SELECT *, get_unix_millis() + 1000 FROM (SELECT DISTINCT tenant, caller_key, context_key, agent FROM state) scopes;

-- Implements StateStore::purge_state.
CREATE FUNCTION purge_state(of_tenant text, cutoff bigint, max_rows bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    s record;
    has_tasks boolean;
    deleted_rows bigint;
    deleted_bytes bigint;
    total_rows bigint := 0;
    total_bytes bigint := 0;
BEGIN
    FOR s IN
        SELECT ctid, caller_key, context_key, agent FROM state_scopes
        WHERE tenant || '' = of_tenant AND updated < cutoff ORDER BY updated LIMIT max_rows FOR UPDATE SKIP LOCKED
    LOOP
        EXIT WHEN total_rows >= max_rows;
        IF s.context_key = '' THEN
            has_tasks := (SELECT coalesce(sum(tasks), 0) FROM totals WHERE tenant = of_tenant AND agent = s.agent) > 0;
        ELSE
            has_tasks := (
                SELECT id FROM tasks
                WHERE context_key = s.context_key AND tenant = of_tenant AND caller_key = s.caller_key
                ORDER BY updated DESC LIMIT 1) IS NOT NULL;
        END IF;

        deleted_rows := 1;
        IF NOT has_tasks THEN
            WITH deleted AS (
                DELETE FROM state WHERE ctid = ANY (ARRAY (
                    SELECT ctid FROM state
                    WHERE (tenant, caller_key, context_key, agent) = (of_tenant, s.caller_key, s.context_key, s.agent)
                    LIMIT max_rows - total_rows FOR UPDATE SKIP LOCKED))
                RETURNING bytes)
            SELECT count(*), coalesce(sum(bytes), 0) INTO deleted_rows, deleted_bytes FROM deleted;
            total_bytes := total_bytes + deleted_bytes;
            DELETE FROM state_scopes WHERE ctid = s.ctid AND NOT EXISTS (
                SELECT FROM state
                WHERE (tenant, caller_key, context_key, agent) = (of_tenant, s.caller_key, s.context_key, s.agent));
            deleted_rows := greatest(deleted_rows, FOUND::integer);
        ELSIF s.context_key = '' THEN
            UPDATE state_scopes SET updated = greatest(cutoff, get_unix_millis()) WHERE ctid = s.ctid;
        ELSE
            DELETE FROM state_scopes WHERE ctid = s.ctid;
        END IF;
        total_rows := total_rows + deleted_rows;
    END LOOP;
    PERFORM add_to_totals(ARRAY[other_bytes(of_tenant, -total_bytes)]);
    RETURN total_rows;
END $$;
