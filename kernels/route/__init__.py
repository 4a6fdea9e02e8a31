"""Global routing."""
