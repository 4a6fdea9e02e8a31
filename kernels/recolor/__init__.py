"""Improving a coloring by local moves."""
