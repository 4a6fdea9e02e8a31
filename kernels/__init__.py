"""The algorithms. They take plain arrays, which the caller has checked.

Each problem has a folder whose `cpu` and `cuda` modules have the same functions.
"""
