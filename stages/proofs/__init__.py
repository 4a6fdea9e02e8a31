"""What `verify` runs. A proof takes the inputs and then the result, and raises `VerificationError` at a fault."""
