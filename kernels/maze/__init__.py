"""Maze routing."""
