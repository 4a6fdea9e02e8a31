"""Multilevel k-way partitioning."""
