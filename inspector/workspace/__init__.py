"""The one facade that the pages and the command line use."""
