-- Version 2: a run knows its working folder. Each path is there whole, and from the folder that holds the state, so that
-- either may move. A run of version 1 has no folder until it is resumed.

ALTER TABLE runs ADD COLUMN file TEXT;
ALTER TABLE runs ADD COLUMN relative_file TEXT;
ALTER TABLE runs ADD COLUMN folder TEXT;
ALTER TABLE runs ADD COLUMN relative_folder TEXT;
UPDATE runs SET file = source, relative_file = source;
