"""Keeping the finished items of a batch."""
