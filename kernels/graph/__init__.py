"""Building and inspecting compressed sparse rows."""
