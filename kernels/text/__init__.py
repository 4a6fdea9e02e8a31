"""Parsing and printing text."""
