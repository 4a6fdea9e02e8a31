"""The structure of a graph that tells a good order to color it in."""
