"""Proving results."""

from collections.abc import Callable
from typing import Any

from gpuflow.data.block_form import BlockForm
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, SparseMatrix, as_graph
from gpuflow.data.matching import Matching
from gpuflow.data.permutation import Permutation
from gpuflow.data.routes import Routes
from gpuflow.data.value import Value
from gpuflow.data.vertex_cover import VertexCover
from gpuflow.engine.trace.signature import Signature, name_of
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import WiringError
from gpuflow.stages.proofs import coloring, matching, order, routes


def _forms(*proofs: Callable[..., None]) -> list[tuple[Signature, Callable[..., None]]]:
    return [(Signature(proof, "verify"), proof) for proof in proofs]


# By the type of the result. A proof's annotations say which inputs it takes.
_PROOFS = {
    Coloring: _forms(coloring.prove_coloring),
    Matching: _forms(matching.prove_matching),
    VertexCover: _forms(matching.prove_cover, matching.prove_cover_by),
    BlockForm: _forms(matching.prove_block_form),
    Permutation: _forms(order.prove_hilbert_order),
    Graph: _forms(order.prove_reordering),
    Routes: _forms(routes.prove_maze_routes, routes.prove_global_routes),
}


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
