"""Space-filling curves. A curve is a table (curves.py) that the kernels walk a few bits at a time."""
