"""The web server around the pages: who may reach it, and how it starts."""
