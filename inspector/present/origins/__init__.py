"""View models of where values came from."""
