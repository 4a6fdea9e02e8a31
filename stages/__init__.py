"""The stages. Each checks its input, calls a kernel and wraps the result."""
