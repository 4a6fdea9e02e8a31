"""The types that stages take and return."""
