"""The type of a coloring that determines a Hessian."""

from dataclasses import dataclass
from typing import Any

from gpuflow.data.checks import check_choice
from gpuflow.data.coloring import Coloring


@dataclass(frozen=True, eq=False, repr=False)
class StarColoring(Coloring):
    """A coloring of vertices in which every path of four vertices has at least three colors."""

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ["vertices"])
        super().__post_init__()

    def summary(self) -> dict[str, Any]:
        return {"hessian_colors": self.count}
