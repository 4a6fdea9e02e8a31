"""The stable order of unsigned keys whose width in bits is known."""
