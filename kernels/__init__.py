"""The algorithms, over bare arrays that the caller has checked.

Each problem has a folder whose `cpu` and `cuda` modules offer the same functions.
"""
