-- The tables of a new store. Statements are split at semicolons, so a comment must not hold one.
-- Keys, record ids and tags are UTF-8 in BLOBs, because TEXT cannot hold every string.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    version TEXT NOT NULL,
    wake_at REAL,
    head BLOB NOT NULL
);
CREATE INDEX schedule ON documents (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE parts (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (document, position)
);

CREATE TABLE events (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (document, position)
);

CREATE TABLE records (
    id BLOB NOT NULL PRIMARY KEY,
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    body BLOB NOT NULL
);
CREATE INDEX records_by_document ON records (document);

CREATE TABLE tags (
    record BLOB NOT NULL REFERENCES records ON DELETE CASCADE,
    tag BLOB NOT NULL,
    sort_order BLOB NOT NULL,
    PRIMARY KEY (record, tag)
) WITHOUT ROWID;
CREATE INDEX tags_in_order ON tags (tag, sort_order);

CREATE TABLE journal (
    position INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX journal_by_key ON journal (key);
