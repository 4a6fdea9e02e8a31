"""Routing problems and their solutions."""
