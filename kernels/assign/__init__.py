"""Weighted bipartite matching: the assignment problem."""
