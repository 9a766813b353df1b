-- The routines that trim and rewrite the journal.

-- Tell whether the entries from `first` to `last` have one of these digests, and if so keep them
-- as they are until the transaction ends. Whatever changes entries or their tags starts here.
CREATE OR REPLACE FUNCTION hold_entries(first bigint, last bigint, digests bytea[])
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM journal_watermark FOR UPDATE;
    RETURN coalesce((
        SELECT sha256(string_agg(sha256(body), ''::bytea ORDER BY place)) = ANY (digests)
        FROM journal WHERE place BETWEEN first AND last), false);
END $$;

CREATE OR REPLACE FUNCTION remove_entries(first bigint, last bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM journal WHERE place BETWEEN first AND last;
    DELETE FROM journal_tags WHERE place BETWEEN first AND last;
    UPDATE journal_watermark SET place = last WHERE place < last;
END $$;

CREATE OR REPLACE PROCEDURE trim_entries(
    first bigint, last bigint, digest bytea, OUT removed boolean
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM require_closed(false);
    removed := hold_entries(first, last, ARRAY[digest]);
    IF removed THEN
        PERFORM remove_entries(first, last);
    END IF;
    COMMIT;
END $$;

-- A null among the keys leaves the entry's own.
CREATE OR REPLACE FUNCTION replace_entries(
    places bigint[], keys bytea[], bodies bytea[],
    lost_tags bytea[], lost_places bigint[], gained_tags bytea[], gained_places bigint[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1 .. cardinality(places) LOOP
        UPDATE journal SET key = coalesce(keys[n], key), body = bodies[n] WHERE place = places[n];
    END LOOP;
    FOR n IN 1 .. cardinality(lost_tags) LOOP
        DELETE FROM journal_tags WHERE tag = indexed(lost_tags[n]) AND place = lost_places[n];
    END LOOP;
    INSERT INTO journal_tags (place, tag)
    SELECT gained.place, indexed(gained.tag)
    FROM unnest(gained_tags, gained_places) gained (tag, place)
    WHERE gained.place <= (SELECT w.place FROM journal_watermark w)
    ON CONFLICT DO NOTHING;
END $$;

-- The digests are those before and after, so that this may be sent again after a lost reply.
-- The parameters that follow them are those of replace_entries.
CREATE OR REPLACE PROCEDURE rewrite_entries(
    first bigint, last bigint, digests bytea[],
    bigint[], bytea[], bytea[], bytea[], bigint[], bytea[], bigint[],
    OUT replaced boolean
) LANGUAGE plpgsql AS $$
BEGIN
    CALL :schema.begin_writing();
    PERFORM require_closed(false);
    replaced := hold_entries(first, last, digests);
    IF replaced THEN
        PERFORM replace_entries($4, $5, $6, $7, $8, $9, $10);
    END IF;
    COMMIT;
END $$;
