-- Version 3: an attempt knows what it saw of its task's inputs and outputs.

ALTER TABLE attempts ADD COLUMN files TEXT; -- JSON, or NULL for a task without files
