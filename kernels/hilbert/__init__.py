"""Space-filling curves."""
