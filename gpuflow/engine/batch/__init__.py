"""Running a plan for each item of a batch."""
