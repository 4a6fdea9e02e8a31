"""Proving results. Each problem registers the proof of its own result types."""

from collections.abc import Callable
from typing import Any, TypeVar

from gpuflow.data.graph import SparseMatrix, as_graph
from gpuflow.data.value import Value
from gpuflow.engine.signature import Signature, name_of
from gpuflow.engine.stage import stage
from gpuflow.errors import WiringError

ProofT = TypeVar("ProofT", bound=Callable[..., None])

_PROOFS: dict[type, list[tuple[Signature, Callable[..., None]]]] = {}


def proves(result_type: type) -> Callable[[ProofT], ProofT]:
    """Register `proof(*inputs, result)`, which raises `VerificationError` unless the result is right.

    Its annotations say which inputs it takes; a type may have one proof for each kind of input. All arguments are on
    one device.
    """

    def register(proof: ProofT) -> ProofT:
        _PROOFS.setdefault(result_type, []).append((Signature(proof, "verify"), proof))
        return proof

    return register


@stage
def verify(*inputs: Any, result: Any = None) -> Any:
    """Check a result against the inputs that it came from: `verify(graph, coloring)`.

    The result comes last, and is returned. Raises `VerificationError`, naming a fault, if it is wrong. The check runs
    where the first input lives.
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
    if not types or types[-1] is not Any:
        _proof_for(types)
    return types[-1]


def _proof_for(types: list[Any]) -> Callable[..., None]:
    if not types or types[-1] not in _PROOFS:
        last = f"its last argument is {name_of(types[-1])}" if types else "it has no arguments"
        raise WiringError(f"verify() takes a result last ({', '.join(map(name_of, _PROOFS))}), but {last}")
    for signature, proof in _PROOFS[types[-1]]:
        if signature.accepts_types(types):
            return proof
    forms = " or ".join(f"({signature.positional_types()})" for signature, _ in _PROOFS[types[-1]])
    raise WiringError(f"verify() needs {forms}, but got ({', '.join(map(name_of, types))})")
