"""Records as HTML, for the pages and for reports. Every value is escaped, so users' text stays text."""
