"""Views as escaped HTML, for both the pages and the report."""
