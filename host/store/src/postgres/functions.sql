-- Multi-statement writes, as functions so that each takes one round trip. They execute what the `rules` module decides.
-- They are part of format 1 and are shared by hosts of different versions, so a change needs a migration.

CREATE TYPE tally AS (tenant text, caller_key bytea, agent text, state bigint, tasks bigint, bytes bigint);

CREATE FUNCTION other_bytes(tenant text, bytes bigint) RETURNS tally LANGUAGE sql IMMUTABLE
RETURN ROW(tenant, '', '', 0, 0, bytes)::tally;

CREATE FUNCTION add_to_totals(tallies tally[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO totals
    SELECT tenant, caller_key, agent, state, pg_backend_pid() % 8, sum(tasks), sum(bytes) FROM unnest(tallies)
    GROUP BY 1, 2, 3, 4 HAVING sum(tasks) != 0 OR sum(bytes) != 0 ORDER BY 1, 2, 3, 4
    ON CONFLICT ON CONSTRAINT totals_pkey
    DO UPDATE SET tasks = totals.tasks + excluded.tasks, bytes = totals.bytes + excluded.bytes;
END $$;

-- Whether `host` has lost its lease, as seen by the host `judge`. A database outage expires every lease, so an expiry
-- counts only if `judge` has itself been connected for a full lease duration since.
CREATE FUNCTION is_gone(host bigint, judge bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN host != judge AND NOT EXISTS (
    SELECT FROM hosts WHERE id = host
    AND (expires > now() OR EXISTS (SELECT FROM hosts WHERE id = judge AND NOT steady @> now())));

-- Upserts a push config. The caller holds the task's row lock. Replacing a config revokes its claim, so that nothing
-- more is sent to the previous URL.
CREATE FUNCTION store_webhook(for_task text, of_tenant text, id bytea, config text, after bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO webhooks (task, id_key, tenant, webhook, delivered, owed)
    VALUES (for_task, id, of_tenant, config, after, after)
    ON CONFLICT (task, id_key) DO UPDATE SET webhook = config, failures = 0, claim = NULL, claimant = NULL,
        due = CASE WHEN webhooks.due IS NOT NULL THEN timestamptz '-infinity' END
    WHERE webhooks.webhook != config;
END $$;

-- Only Warren 0.1.0 calls this, and it must exist while such a host can share the database. Later versions use
-- commit_changes. Returns NULL if the task does not exist, and false if it has `room` other configs.
CREATE FUNCTION put_webhook(for_task text, of_tenant text, of_caller text, hook bytea, config text, room bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    after bigint;
BEGIN
    UPDATE tasks SET revision = revision + 1, has_webhooks = has_webhooks OR state IN (1, 2, 6, 8)
    WHERE id = for_task AND tenant || '' = of_tenant AND caller = of_caller RETURNING seq INTO after;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF (SELECT count(*) FROM webhooks WHERE task = for_task AND id_key != hook) >= room THEN
        RETURN false;
    END IF;
    PERFORM store_webhook(for_task, of_tenant, hook, config, after);
    RETURN true;
END $$;

CREATE TYPE change AS (
    task tasks,
    old_state bigint,
    old_bytes bigint,
    -- TaskWrite::webhook_cursor.
    old_seq bigint,
    -- NULL if the change adds no segment.
    body bytea,
    has_messages boolean,
    has_artifacts boolean,
    checkpoint bytea,
    webhook_key bytea,
    webhook text
);

-- Executes each TaskWrite whose task is still at the previous revision, and returns the ids of the others. `changes`
-- must be sorted by task id.
CREATE FUNCTION commit_changes(host bigint, changes change[], webhook_room bigint)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    c change;
    t tasks;
    tallies tally[] := '{}';
BEGIN
    FOREACH c IN ARRAY changes LOOP
        t := c.task;
        IF t.revision = 1 THEN
            INSERT INTO tasks VALUES (t.*) ON CONFLICT DO NOTHING;
        ELSE
            UPDATE tasks SET state = t.state, updated = t.updated, seq = t.seq, status_seq = t.status_seq,
                message_seq = t.message_seq, turn_seq = t.turn_seq, read_seq = t.read_seq, fence = t.fence,
                holder = t.holder, restarts = t.restarts, has_webhooks = t.has_webhooks, bytes = t.bytes,
                revision = t.revision
            WHERE id = t.id AND revision = t.revision - 1;
        END IF;
        IF NOT FOUND THEN
            RETURN NEXT t.id;
            CONTINUE;
        END IF;

        tallies := array_append(tallies, ROW(t.tenant, t.caller_key, t.agent, t.state, 1, t.bytes)::tally);
        IF t.revision > 1 THEN
            tallies := array_append(tallies, ROW(t.tenant, t.caller_key, t.agent, c.old_state, -1, -c.old_bytes)::tally);
        END IF;
        IF c.body IS NOT NULL THEN
            INSERT INTO segments VALUES (t.id, t.seq, c.has_messages, c.has_artifacts, c.body);
        END IF;
        IF c.checkpoint IS NOT NULL THEN
            tallies := array_append(tallies, other_bytes(t.tenant,
                length(c.checkpoint) - coalesce((SELECT length(state) FROM checkpoints WHERE task = t.id), 0)));
            INSERT INTO checkpoints VALUES (t.id, c.checkpoint) ON CONFLICT (task) DO UPDATE SET state = excluded.state;
        END IF;
        IF c.webhook IS NOT NULL THEN
            PERFORM store_webhook(t.id, t.tenant, c.webhook_key, c.webhook, c.old_seq);
            DELETE FROM webhooks WHERE task = t.id AND place <= (
                SELECT place FROM webhooks WHERE task = t.id ORDER BY place DESC OFFSET webhook_room LIMIT 1);
        END IF;
        IF t.has_webhooks AND t.seq > c.old_seq THEN
            UPDATE webhooks SET owed = t.seq, due = coalesce(due, clock_timestamp()) WHERE task = t.id;
        END IF;
        -- A task that ended in its first commit has no subscribers on other hosts.
        IF t.log IS NULL THEN
            PERFORM pg_notify('warren', host || ' ' || t.id);
        END IF;
    END LOOP;
    PERFORM add_to_totals(tallies);
END $$;

CREATE FUNCTION purge_tasks(of_tenant text, before bigint, most bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    t record;
    freed bigint;
    purged bigint := 0;
    tallies tally[] := '{}';
BEGIN
    -- Serialize purges: two concurrent ones could each retain a context's state for the task that the other deletes.
    PERFORM pg_advisory_xact_lock(hashtext('warren purge'), hashtext(of_tenant));
    FOR t IN
        SELECT expired.* FROM (SELECT DISTINCT caller_key, agent, state FROM totals WHERE tenant = of_tenant AND state > 2) g,
        LATERAL (SELECT id, caller_key, context_key, agent, state, bytes FROM tasks
                 WHERE tenant = of_tenant AND caller_key = g.caller_key AND agent = g.agent AND state = g.state
                   AND updated < before
                 ORDER BY updated LIMIT most FOR UPDATE SKIP LOCKED) expired
        LIMIT most
    LOOP
        DELETE FROM tasks WHERE id = t.id;
        DELETE FROM segments WHERE task = t.id;
        DELETE FROM webhooks WHERE task = t.id;
        WITH checkpoint AS (DELETE FROM checkpoints WHERE task = t.id RETURNING length(state) AS bytes),
        entries AS (
            DELETE FROM state WHERE tenant = of_tenant AND caller_key = t.caller_key AND context_key = t.context_key
            AND (SELECT id FROM tasks WHERE context_key = t.context_key AND tenant = of_tenant AND caller_key = t.caller_key
                 ORDER BY updated DESC LIMIT 1) IS NULL
            RETURNING bytes)
        SELECT coalesce(sum(bytes), 0) INTO freed FROM (TABLE checkpoint UNION ALL TABLE entries) gone;
        tallies := array_append(tallies, ROW(of_tenant, t.caller_key, t.agent, t.state, -1, -t.bytes)::tally);
        tallies := array_append(tallies, other_bytes(of_tenant, -freed));
        purged := purged + 1;
    END LOOP;
    PERFORM add_to_totals(tallies);
    RETURN purged;
END $$;

-- Executes a StateWrite. Returns whether its precondition held.
CREATE FUNCTION set_state(
    of_tenant text, of_caller bytea, of_context bytea, of_agent text, name bytea,
    new_value bytea, new_bytes bigint, is_conditional boolean, expected bytea
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    start bytea := substr(name, 1, 512);
    hash bytea := sha256(name);
    old record;
BEGIN
    -- An advisory lock, because an absent key has no row to lock.
    PERFORM pg_advisory_xact_lock(hashtext('warren state'), hashtext(concat(of_tenant, of_context, of_agent, hash)));
    SELECT ctid, value, bytes INTO old FROM state
    WHERE (tenant, caller_key, context_key, agent, key_start, key_hash) = (of_tenant, of_caller, of_context, of_agent, start, hash)
    FOR UPDATE;
    IF is_conditional AND old.value IS DISTINCT FROM expected THEN
        RETURN false;
    ELSIF new_value IS NULL THEN
        DELETE FROM state WHERE ctid = old.ctid;
    ELSE
        INSERT INTO state VALUES (of_tenant, of_caller, of_context, of_agent, start, hash, name, new_value, new_bytes)
        ON CONFLICT ON CONSTRAINT state_pkey DO UPDATE SET value = excluded.value, bytes = excluded.bytes;
    END IF;
    PERFORM add_to_totals(ARRAY[other_bytes(of_tenant, new_bytes - coalesce(old.bytes, 0))]);
    RETURN true;
END $$;
