"""Reverse Cuthill-McKee ordering."""
