-- The routines that move data out of the store, or into it.

CREATE OR REPLACE FUNCTION is_closed() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT closed FROM store_state);
END $$;

-- Fail unless the store is closed or open as wanted, and keep it so until the transaction ends.
CREATE OR REPLACE FUNCTION require_closed(wanted boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared('store_state'::regclass::oid::integer, 0);
    IF (SELECT closed FROM store_state) <> wanted THEN
        RAISE 'the store is %', CASE WHEN wanted THEN 'open to workers' ELSE ':closed' END;
    END IF;
END $$;

-- The lock waits for the commits that are under way.
CREATE OR REPLACE PROCEDURE set_closed(wanted boolean, OUT done boolean) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM pg_advisory_xact_lock('store_state'::regclass::oid::integer, 0);
    UPDATE store_state SET closed = wanted;
    COMMIT;
END $$;

CREATE OR REPLACE PROCEDURE swap_note(expected bytea, new_note bytea, OUT swapped boolean)
LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    UPDATE store_state SET move_note = new_note
    WHERE move_note IS NOT DISTINCT FROM expected OR move_note IS NOT DISTINCT FROM new_note;
    swapped := FOUND;
    COMMIT;
END $$;

CREATE OR REPLACE FUNCTION dump_documents(keys bytea[]) RETURNS TABLE (
    version bytea, head bytea, wake_at double precision, parts bytea[], events bytea[]
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT d.version, d.head, d.wake_at,
        ARRAY(SELECT p.body FROM parts p WHERE p.document = d.number ORDER BY p.place),
        ARRAY(SELECT e.body FROM events e WHERE e.document = d.number ORDER BY e.place)
    FROM unnest(keys) WITH ORDINALITY asked (key, n)
    LEFT JOIN documents d ON indexed(d.key) = indexed(asked.key)
    ORDER BY asked.n;
END $$;

CREATE OR REPLACE FUNCTION dump_records(keys bytea[])
RETURNS TABLE (key bytea, id bytea, sort_order bytea, tags bytea[], body bytea)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT asked.key, owned.* FROM unnest(keys) asked (key), LATERAL (
        SELECT r.id, r.sort_order, r.tags, r.body FROM records r WHERE r.document =
            (SELECT d.number FROM documents d WHERE indexed(d.key) = indexed(asked.key))
        OFFSET 0) owned;
END $$;

-- The parameters are those of apply_commits.
CREATE OR REPLACE PROCEDURE fill_documents(
    bytea[], bytea[], bytea[], bytea[], double precision[], bigint[],
    integer[], integer[], bytea[],
    integer[], bigint[], bytea[],
    integer[], bytea[], bytea[], text[], bytea[],
    integer[], bytea[],
    OUT stored boolean[]
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM require_closed(true);
    stored := apply_commits(
        $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19);
    COMMIT;
END $$;

-- Moved entries are numbered from 1, which is before the places that the clock gives.
CREATE OR REPLACE PROCEDURE fill_journal(
    before bigint, keys bytea[], bodies bytea[], OUT done boolean
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM require_closed(true);
    INSERT INTO journal (place, key, body)
    SELECT before + n, key, body FROM unnest(keys, bodies) WITH ORDINALITY entry (key, body, n)
    ON CONFLICT DO NOTHING;
    COMMIT;
END $$;
