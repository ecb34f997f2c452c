"""Prebuilt agents in their own terms: what the model, a tool or a middleware did, rather than the library's router."""
