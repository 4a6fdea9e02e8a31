"""Why an item cannot be resumed."""


class Opaque(Exception):
    """Something whose changes cannot be seen. The arguments are what it is, and the variable or function it is in."""

    def __str__(self) -> str:
        return " in ".join(self.args)
