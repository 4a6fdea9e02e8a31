"""Maximum bipartite matching."""
