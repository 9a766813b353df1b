-- The tables of a new store. Keys, ids and tags are UTF-8 in bytea, because text can hold neither
-- a NUL nor a lone surrogate, and so that nothing depends on the database's encoding or collation.

-- The form of a key, an id or a tag in an index, whose entries have a size limit. A long one is
-- replaced by its hash, after a byte that UTF-8 never holds.
CREATE FUNCTION indexed(name bytea) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN length(name) <= 256 THEN name ELSE decode('ff', 'hex') || sha256(name) END;

-- One row. setup.py fills in what the schema is, and moving.sql the rest.
CREATE TABLE store_state (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    format integer,
    step integer,
    schema_name text,
    closed boolean NOT NULL DEFAULT false,
    move_note bytea
);
INSERT INTO store_state DEFAULT VALUES;

-- Searches walk the schedule and the tags from one end, where dead rows gather. So those tables are
-- vacuumed sooner than is usual.
CREATE TABLE documents (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    wake_at double precision,
    event_count bigint NOT NULL,
    key bytea NOT NULL,
    version bytea NOT NULL,
    head bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000);
CREATE UNIQUE INDEX documents_by_key ON documents (indexed(key));
CREATE INDEX schedule ON documents (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE parts (
    document bigint NOT NULL,
    place integer NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (document, place)
);

CREATE TABLE events (
    document bigint NOT NULL,
    place bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (document, place)
);

CREATE TABLE records (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    document bigint NOT NULL,
    id bytea NOT NULL,
    sort_order bytea NOT NULL,
    tags bytea[] NOT NULL,
    body bytea NOT NULL
);
CREATE UNIQUE INDEX records_by_id ON records (indexed(id));
CREATE INDEX records_by_document ON records (document);

-- Here and in journal_tags, a tag has its indexed() form.
CREATE TABLE record_tags (
    record bigint NOT NULL,
    tag bytea NOT NULL,
    sort_order bytea NOT NULL,
    PRIMARY KEY (tag, sort_order, record)
) WITH (autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 5000);

-- An entry's place is the server's time in microseconds, or else the next number after the last
-- entry's. Places have gaps, and a cursor stays valid if its entry is rewritten or removed.
CREATE TABLE journal (
    place bigint PRIMARY KEY,
    key bytea NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX journal_by_key ON journal (indexed(key), place);

CREATE TABLE journal_tags (
    place bigint NOT NULL,
    tag bytea NOT NULL,
    PRIMARY KEY (tag, place)
);
CREATE INDEX journal_tags_by_entry ON journal_tags (place);

-- One row: the place of the last journal entry that has been indexed.
CREATE TABLE journal_watermark (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    place bigint NOT NULL
);
INSERT INTO journal_watermark (place) VALUES (0);
