"""Primitives for graphs in compressed sparse row (CSR) form."""
