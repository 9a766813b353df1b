-- The journal's index by tag. These tables are added to any file that lacks them. Releases that
-- do not know them ignore them, so they leave the format stamp as it is.
CREATE TABLE journal_tags (
    tag BLOB NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (tag, position)
) WITHOUT ROWID;

-- One row: the position of the last journal entry that has been indexed.
CREATE TABLE journal_watermark (position INTEGER NOT NULL);
INSERT INTO journal_watermark VALUES (0);
