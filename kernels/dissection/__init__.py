"""Nested dissection ordering."""
