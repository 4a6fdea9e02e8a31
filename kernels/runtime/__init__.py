"""What every kernel needs to be compiled, launched and given its arrays."""
