-- Version 3: an attempt knows what it saw of its task's inputs and outputs, and when it was suspended.

ALTER TABLE attempts ADD COLUMN files TEXT; -- JSON, or NULL for a task without files
ALTER TABLE attempts ADD COLUMN pauses TEXT; -- JSON, or NULL for an attempt without any
