"""Checking a result against its inputs. The verifiers are in `proofs`."""

from collections.abc import Callable
from typing import Any

from gpuflow.data.graph import SparseMatrix, as_graph
from gpuflow.data.value import Value
from gpuflow.engine.trace.signature import name_of
from gpuflow.errors import WiringError
from gpuflow.stages.by_type import StageByType


@StageByType
def verify(*inputs: Any, result: Any = None) -> Any:
    """Check a result against the inputs that it came from: `verify(graph, coloring)`.

    The result comes last, and is returned. Raises `VerificationError`, naming a fault, if it is wrong. The check runs
    where the first input lives. `@verify.register(ResultType)` adds a verifier, a function of the same arguments. If a
    type has several, the latest whose annotations fit the arguments runs.

    Complexity: at most that of sorting the entries, points or route steps. A matching takes one search for an
    augmenting path, and a vertex cover that comes without its matching takes a `match`.

    >>> import gpuflow as gf
    >>> path = gf.Graph.from_edges([0, 1], [1, 2])
    >>> gf.verify(path, gf.color(path)).count
    2
    >>> gf.verify(path, gf.Coloring([0, 0, 1], 2))
    Traceback (most recent call last):
    gpuflow.errors.VerificationError: vertices 0 and 1 are neighbors, but both have color 0
    """
    values = inputs if result is None else (*inputs, result)
    proof = _proof_for([type(value) for value in values])
    first, *rest = (as_graph(value) if isinstance(value, SparseMatrix) else value for value in values)
    device = first.device if isinstance(first, Value) else values[-1].device
    proof(first, *(value.to(device) if isinstance(value, Value) else value for value in rest))
    return values[-1]


@verify._infers
def _verified_type(*inputs: Any, result: Any = None) -> Any:
    types = list(inputs if result is None else (*inputs, result))
    if not types or types[-1] not in (Any, Value):
        _proof_for(types)
    return types[-1]


def _proof_for(types: list[Any]) -> Callable[..., None]:
    proofs = verify._functions_for(types[-1]) if types else []
    if not proofs:
        last = f"its last argument is {name_of(types[-1])}" if types else "it has no arguments"
        raise WiringError(f"verify() takes a result last ({verify._known_types()}), but {last}")
    for signature, proof in proofs:
        if signature.accepts_types(types):
            return proof
    forms = " or ".join(f"({signature.positional_types()})" for signature, _ in reversed(proofs))
    raise WiringError(f"verify() needs {forms}, but got ({', '.join(map(name_of, types))})")
