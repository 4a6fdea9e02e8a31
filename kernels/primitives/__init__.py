"""Parallel building blocks that are not specific to graphs."""
