-- The routines that write. A worker calls only the procedures. Each commits before it returns, so
-- no lock is ever held while the server waits for a worker, which may be frozen or cut off.

-- Start a transaction that does not depend on the defaults of the server or the role.
CREATE OR REPLACE PROCEDURE begin_writing() LANGUAGE plpgsql AS $$
BEGIN
    COMMIT;
    -- A statement that follows a lock must see what the lock's last holder wrote.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL search_path = :schema, pg_temp;
    SET LOCAL lock_timeout = '3s';
    IF current_setting('synchronous_commit') <> 'remote_apply' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;

-- Append entries to the journal, as the last thing that a transaction does.
--
-- The lock is held until the commit is visible, so entries appear in the order of their places, and
-- a cursor cannot pass one that is yet to appear. Places follow the clock, so that a cursor from
-- entries that a failover has lost is still before the entries that come next.
CREATE OR REPLACE FUNCTION append_entries(keys bytea[], bodies bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    start bigint;
BEGIN
    IF cardinality(bodies) > 0 THEN
        PERFORM pg_advisory_xact_lock('journal'::regclass::oid::integer, 0);
        start := greatest(journal_end(), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint);
        INSERT INTO journal (place, key, body)
        SELECT start + n, key, body FROM unnest(keys, bodies) WITH ORDINALITY entry (key, body, n);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION put_record(
    owner bigint, record_id bytea, new_order bytea, new_tags bytea[], new_body bytea
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own bigint;
    old_order bytea;
    old_tags bytea[];
    stale bytea;
BEGIN
    SELECT number, sort_order, tags INTO own, old_order, old_tags
    FROM records WHERE indexed(id) = indexed(record_id);
    IF FOUND THEN
        UPDATE records SET sort_order = new_order, tags = new_tags, body = new_body
        WHERE number = own;
        IF old_order = new_order AND old_tags = new_tags THEN
            RETURN;
        END IF;
        FOR stale IN
            SELECT unnest(old_tags) EXCEPT SELECT unnest(new_tags) WHERE old_order = new_order
        LOOP
            DELETE FROM record_tags
            WHERE tag = indexed(stale) AND sort_order = old_order AND record = own;
        END LOOP;
    ELSE
        INSERT INTO records (document, id, sort_order, tags, body)
        VALUES (owner, record_id, new_order, new_tags, new_body) RETURNING number INTO own;
    END IF;
    INSERT INTO record_tags (record, tag, sort_order)
    SELECT own, indexed(tag), new_order FROM (
        SELECT unnest(new_tags) EXCEPT SELECT unnest(old_tags) WHERE old_order = new_order
    ) added (tag);
END $$;

-- Apply commits to distinct documents, and say of each whether it is stored. columns.py makes the
-- arrays. One whose name ends in _of holds the number of each row's commit.
CREATE OR REPLACE FUNCTION apply_commits(
    keys bytea[], expected bytea[], versions bytea[], heads bytea[], wake_times double precision[],
    event_counts bigint[],
    part_of integer[], part_places integer[], part_bodies bytea[],
    -- An offset counts from the new end of the log, so it is negative.
    event_of integer[], event_offsets bigint[], event_bodies bytea[],
    record_of integer[], record_ids bytea[], record_orders bytea[], record_tag_lists text[],
    record_bodies bytea[],
    entry_of integer[], entry_bodies bytea[]
) RETURNS boolean[] LANGUAGE plpgsql AS $$
DECLARE
    stored boolean[] := array_fill(true, ARRAY[cardinality(keys)]);
    -- The document that each commit has changed, or 0, and the new length of its log.
    owners bigint[] := array_fill(0, ARRAY[cardinality(keys)]);
    log_ends bigint[] := owners;
    c record;
    owner bigint;
    log_end bigint;
BEGIN
    -- All workers lock documents in the order of their keys, so they cannot deadlock.
    FOR c IN
        SELECT * FROM unnest(keys, expected, versions, heads, wake_times, event_counts)
            WITH ORDINALITY given (key, old_version, version, head, wake_at, events, n)
        ORDER BY key
    LOOP
        IF c.old_version IS NULL THEN
            INSERT INTO documents (key, version, head, wake_at, event_count)
            VALUES (c.key, c.version, c.head, c.wake_at, c.events)
            ON CONFLICT DO NOTHING RETURNING number, event_count INTO owner, log_end;
        ELSE
            UPDATE documents SET version = c.version, head = c.head, wake_at = c.wake_at,
                event_count = event_count + c.events
            WHERE indexed(key) = indexed(c.key) AND version = c.old_version
            RETURNING number, event_count INTO owner, log_end;
        END IF;
        IF FOUND THEN
            owners[c.n] := owner;
            log_ends[c.n] := log_end;
        ELSE
            -- Finding our own version means that this commit was sent again after it had failed.
            -- Locking the row is a write, so this time too the reply waits for the standbys.
            stored[c.n] := coalesce((
                SELECT version = c.version FROM documents WHERE indexed(key) = indexed(c.key)
                FOR UPDATE), false);
        END IF;
    END LOOP;

    IF cardinality(part_of) > 0 THEN
        INSERT INTO parts (document, place, body)
        SELECT owners[n], place, body
        FROM unnest(part_of, part_places, part_bodies) given (n, place, body) WHERE owners[n] > 0
        ON CONFLICT (document, place) DO UPDATE SET body = excluded.body;
    END IF;
    IF cardinality(event_of) > 0 THEN
        INSERT INTO events (document, place, body)
        SELECT owners[n], log_ends[n] + back, body
        FROM unnest(event_of, event_offsets, event_bodies) given (n, back, body)
        WHERE owners[n] > 0;
    END IF;
    IF cardinality(record_of) > 0 THEN
        PERFORM put_record(owners[n], id, sort_order, tags::bytea[], body)
        FROM unnest(record_of, record_ids, record_orders, record_tag_lists, record_bodies)
            given (n, id, sort_order, tags, body)
        WHERE owners[n] > 0;
    END IF;
    IF cardinality(entry_of) > 0 THEN
        PERFORM append_entries(array_agg(keys[n] ORDER BY i), array_agg(body ORDER BY i))
        FROM unnest(entry_of, entry_bodies) WITH ORDINALITY given (n, body, i) WHERE owners[n] > 0;
    END IF;
    RETURN stored;
END $$;

-- The parameters are those of apply_commits.
CREATE OR REPLACE PROCEDURE commit_documents(
    bytea[], bytea[], bytea[], bytea[], double precision[], bigint[],
    integer[], integer[], bytea[],
    integer[], bigint[], bytea[],
    integer[], bytea[], bytea[], text[], bytea[],
    integer[], bytea[],
    OUT stored boolean[]
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM require_closed(false);
    stored := apply_commits(
        $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19);
    COMMIT;
END $$;

CREATE OR REPLACE FUNCTION remove_document(of_key bytea, expected bytea, entries bytea[])
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    owner bigint;
    gone record;
    stale bytea;
BEGIN
    DELETE FROM documents WHERE indexed(key) = indexed(of_key) AND version = expected
    RETURNING number INTO owner;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM parts WHERE document = owner;
    DELETE FROM events WHERE document = owner;
    FOR gone IN DELETE FROM records WHERE document = owner RETURNING number, sort_order, tags LOOP
        FOREACH stale IN ARRAY gone.tags LOOP
            DELETE FROM record_tags
            WHERE tag = indexed(stale) AND sort_order = gone.sort_order AND record = gone.number;
        END LOOP;
    END LOOP;
    PERFORM append_entries(array_fill(of_key, ARRAY[cardinality(entries)]), entries);
    RETURN true;
END $$;

CREATE OR REPLACE PROCEDURE delete_document(
    of_key bytea, expected bytea, entries bytea[], OUT deleted boolean
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM require_closed(false);
    deleted := remove_document(of_key, expected, entries);
    COMMIT;
END $$;

-- Store the tags of the entries from `first` to `last`, unless another worker was quicker, or a
-- rewrite or a failover has changed them since they were read.
CREATE OR REPLACE PROCEDURE index_entries(
    first bigint, last bigint, digest bytea, tags bytea[], places bigint[], OUT stored boolean
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    stored := hold_entries(first, last, ARRAY[digest]);
    IF stored THEN
        UPDATE journal_watermark SET place = last
        WHERE first = entry_after(place) AND last = entry_after(last - 1);
        stored := FOUND;
    END IF;
    IF stored THEN
        INSERT INTO journal_tags (place, tag)
        SELECT place, indexed(tag) FROM unnest(tags, places) given (tag, place);
    END IF;
    COMMIT;
END $$;
