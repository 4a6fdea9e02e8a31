"""What `plot` runs. A drawing takes a value on the host, an empty matplotlib `Figure` to fill, and its options."""
