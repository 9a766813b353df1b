-- The functions that read. Each is STABLE, so all its queries see the same moment, and none locks.

-- This and the next two give one row for each name, in order, with nulls for one that is unknown.
CREATE OR REPLACE FUNCTION load_documents(keys bytea[])
RETURNS TABLE (version bytea, head bytea, parts bytea[]) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT d.version, d.head,
        ARRAY(SELECT p.body FROM parts p WHERE p.document = d.number ORDER BY p.place)
    FROM unnest(keys) WITH ORDINALITY asked (key, n)
    LEFT JOIN documents d ON indexed(d.key) = indexed(asked.key)
    ORDER BY asked.n;
END $$;

CREATE OR REPLACE FUNCTION versions_of(keys bytea[])
RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT d.version FROM unnest(keys) WITH ORDINALITY asked (key, n)
    LEFT JOIN documents d ON indexed(d.key) = indexed(asked.key)
    ORDER BY asked.n;
END $$;

CREATE OR REPLACE FUNCTION read_records(ids bytea[])
RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT r.body FROM unnest(ids) WITH ORDINALITY asked (id, n)
    LEFT JOIN records r ON indexed(r.id) = indexed(asked.id)
    ORDER BY asked.n;
END $$;

CREATE OR REPLACE FUNCTION read_events(of_key bytea, skipped bigint, most bigint)
RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
DECLARE
    owner bigint := (SELECT number FROM documents WHERE indexed(key) = indexed(of_key));
BEGIN
    RETURN QUERY
    SELECT body FROM events WHERE document = owner AND place >= skipped ORDER BY place LIMIT most;
END $$;

-- A search for one tag walks the index and stops at the limit. `tag = ANY (...)` would sort all
-- the matches. OFFSET 0 keeps the planner from turning a lookup into a join that reads more.
CREATE OR REPLACE FUNCTION find_tagged(wanted bytea[], below bytea, most bigint, also bytea[])
RETURNS TABLE (sort_order bytea, record bigint) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT hit.sort_order, hit.record
    FROM unnest(wanted) asked (tag), LATERAL (
        SELECT t.sort_order, t.record FROM record_tags t
        WHERE t.tag = indexed(asked.tag) AND t.sort_order < below AND (also IS NULL OR EXISTS (
            SELECT FROM unnest(also) other (tag), LATERAL (
                SELECT FROM record_tags o
                WHERE o.tag = indexed(other.tag) AND o.sort_order = t.sort_order
                    AND o.record = t.record
                OFFSET 0) listed))
        ORDER BY t.sort_order DESC LIMIT most) hit
    ORDER BY hit.sort_order DESC LIMIT most;
END $$;

CREATE OR REPLACE FUNCTION find_records(wanted bytea[], below bytea, most bigint, also bytea[])
RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT (SELECT r.body FROM records r WHERE r.number = best.record)
    FROM find_tagged(wanted, below, most, also) best ORDER BY best.sort_order DESC;
END $$;

-- The orders come as one value, with a line feed between them, since a worker pays for each row.
CREATE OR REPLACE FUNCTION find_orders(wanted bytea[], below bytea, most bigint, also bytea[])
RETURNS bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT string_agg(sort_order, decode('0a', 'hex') ORDER BY sort_order DESC)
        FROM find_tagged(wanted, below, most, also));
END $$;

CREATE OR REPLACE FUNCTION tally_records(wanted bytea, OUT total bigint, OUT lowest bytea)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    total := (SELECT count(*) FROM record_tags WHERE tag = indexed(wanted));
    lowest := (SELECT sort_order FROM record_tags WHERE tag = indexed(wanted) ORDER BY 1 LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION read_journal(after bigint, most bigint, of_key bytea, wanted bytea[])
RETURNS SETOF journal LANGUAGE plpgsql STABLE AS $$
DECLARE
    watermark bigint := 0;
    tagged bigint := 0;
BEGIN
    IF wanted IS NOT NULL THEN
        SELECT place INTO watermark FROM journal_watermark;
    END IF;
    IF of_key IS NOT NULL THEN
        -- A range of keys, so that only journal_by_key can give the order.
        RETURN QUERY
        SELECT j.* FROM journal j
        WHERE (indexed(j.key), j.place) > (indexed(of_key), after)
            AND indexed(j.key) <= indexed(of_key) AND (j.place > watermark OR EXISTS (
                SELECT FROM unnest(wanted) asked (tag), LATERAL (
                    SELECT FROM journal_tags t
                    WHERE t.tag = indexed(asked.tag) AND t.place = j.place OFFSET 0) listed))
        ORDER BY indexed(j.key), j.place LIMIT most;
        RETURN;
    END IF;
    IF wanted IS NOT NULL THEN
        -- The same for the tags, so that the planner cannot walk journal_tags_by_entry.
        RETURN QUERY
        SELECT entry.* FROM (
            SELECT DISTINCT hit.place FROM unnest(wanted) asked (tag), LATERAL (
                SELECT t.place FROM journal_tags t
                WHERE (t.tag, t.place) > (indexed(asked.tag), after) AND t.tag <= indexed(asked.tag)
                ORDER BY t.tag, t.place LIMIT most) hit
            ORDER BY hit.place LIMIT most) earliest,
            LATERAL (SELECT * FROM journal j WHERE j.place = earliest.place OFFSET 0) entry
        ORDER BY entry.place;
        GET DIAGNOSTICS tagged = ROW_COUNT;
    END IF;
    RETURN QUERY
    SELECT * FROM journal WHERE place > greatest(after, watermark)
    ORDER BY place LIMIT most - tagged;
END $$;

CREATE OR REPLACE FUNCTION unindexed_entries(most bigint)
RETURNS TABLE (place bigint, body bytea) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT j.place, j.body FROM journal j WHERE j.place > (SELECT w.place FROM journal_watermark w)
    ORDER BY j.place LIMIT most;
END $$;

CREATE OR REPLACE FUNCTION entry_after(after bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT place FROM journal WHERE place > after ORDER BY place LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION journal_end() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- Trimming moves the watermark, which thus keeps the end of a journal that has become empty.
    RETURN coalesce(
        (SELECT place FROM journal ORDER BY place DESC LIMIT 1),
        (SELECT place FROM journal_watermark));
END $$;

CREATE OR REPLACE FUNCTION due_keys(until double precision, most bigint)
RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT key FROM documents WHERE wake_at <= until ORDER BY wake_at LIMIT most;
END $$;
