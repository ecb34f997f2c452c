"""Files that leave: a run as JSON, HTML or SQLite, a table as CSV, a decision as a test."""
