"""View models, and their forms as HTML, terminal text and JSON."""
