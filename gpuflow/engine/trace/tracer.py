"""Recording the stage calls of a pipeline instead of running them."""

import functools
import inspect
import operator
import typing
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

from gpuflow.data.value import Value
from gpuflow.engine.trace.plan import Nested, Plan, Ref, Step, map_leaves
from gpuflow.engine.trace.signature import Promise, Promised, Signature, classes_of, hints_of, name_of
from gpuflow.errors import WiringError


class _Trace(NamedTuple):
    steps: list[Step]
    inputs: set[int]
    """The ids of arguments from before the trace. They hold no placeholder, and may be too long to search."""


_trace: ContextVar[_Trace | None] = ContextVar("trace", default=None)


# A batch traces its pipeline once for each item, and evaluating annotations is slow.
_member_hints: Callable[[Any], dict[str, Any]] = functools.lru_cache(maxsize=1024)(hints_of)
_method_signature: Callable[[Any, str], Signature] = functools.lru_cache(maxsize=1024)(Signature)


def is_tracing() -> bool:
    return _trace.get() is not None


def trace(wiring: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan:
    """The plan of the stages that `wiring(*args, **kwargs)` calls. None of them runs."""
    current = _Trace([], {*map(id, args), *map(id, kwargs.values())})
    token = _trace.set(current)
    try:
        needs: set[int] = set()
        output = _with_refs(wiring(*args, **kwargs), current, needs)
    finally:
        _trace.reset(token)
    if inspect.isgenerator(output) and id(output) not in current.inputs:
        raise WiringError(f"{output.__qualname__} is a generator, whose stages would not run: return a list instead")
    return Plan(current.steps, output, tuple(needs))


def record(
    name: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    promise: Promise,
    *,
    is_stage: bool = False,
) -> Any:
    """Add a step to the plan that is being traced, and return the placeholder of its result."""
    current = _trace.get()
    if current is None:
        raise WiringError(f"{promise.origin} is used outside the pipeline that it belongs to")
    needs: set[int] = set()
    args = tuple([_with_refs(part, current, needs) for part in args])
    kwargs = {name: _with_refs(part, current, needs) for name, part in kwargs.items()}
    current.steps.append(Step(name, function, args, kwargs, tuple(needs), is_stage))
    return Pending(current, Ref(len(current.steps) - 1), promise)


def _with_refs(part: Any, current: _Trace, needs: set[int]) -> Any:
    """`part` as a plan holds it. Adds the steps that it refers to to `needs`."""

    def to_ref(leaf: Any) -> Any:
        if type(leaf) is not Pending:
            return leaf
        leaf._check_in_use()
        needs.add(leaf._ref.index)
        return leaf._ref

    if type(part) is Pending:
        return to_ref(part)
    if part is None or id(part) in current.inputs:
        return part
    changed = map_leaves(part, to_ref)
    return part if changed is part else Nested(changed)


class Pending(Promised):
    """A result that is not yet computed. Reading a field, calling a method or indexing it is a further step."""

    _trace: _Trace
    _ref: Ref

    def __init__(self, owner: _Trace, ref: Ref, promise: Promise) -> None:
        vars(self).update(_trace=owner, _ref=ref, _promise=promise)

    def _check_in_use(self) -> None:
        if (current := _trace.get()) is not self._trace:
            where = "outside the pipeline that it belongs to" if current is None else "in another run of a pipeline"
            raise WiringError(
                f"the result of {self._promise.origin} is used {where}. "
                "Pass results on as arguments, or inside tuples, lists, dicts or dataclasses."
            )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        origin = f"{self._promise.origin}.{name}"
        owner, *others = classes_of(self._promise.annotation)
        member = None if others else inspect.getattr_static(owner, name, None)
        if inspect.isfunction(member):

            def call(*args: Any, **kwargs: Any) -> Any:
                _method_signature(member, origin).bind((self, *args), kwargs)
                promise = Promise(_result_of(member, owner), f"{origin}()")
                return record(name, _call_method, (self, name, *args), kwargs, promise)

            return call
        return record(name, getattr, (self, name), {}, Promise(Any if others else self._field(owner, name), origin))

    def _field(self, owner: type, name: str) -> Any:
        member = inspect.getattr_static(owner, name, None)
        if isinstance(member, property | functools.cached_property):
            return _result_of(member.fget if isinstance(member, property) else member.func, owner)
        for base in owner.__mro__:
            if name in inspect.get_annotations(base):
                return _member_hints(base).get(name, Any)
        # Other classes may set attributes that they do not declare.
        if member is None and issubclass(owner, Value):
            raise WiringError(f"{self._promise.origin} returns {name_of(owner)}, which has no field {name!r}")
        return Any

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return record("call", operator.call, (self, *args), kwargs, Promise(Any, f"{self._promise.origin}()"))

    def __getitem__(self, key: Any) -> Any:
        return record("getitem", operator.getitem, (self, key), {}, Promise(Any, f"{self._promise.origin}[...]"))

    def __repr__(self) -> str:
        return f"<{name_of(self._promise.annotation)} from {self._promise.origin}, not yet computed>"


def _result_of(method: Any, owner: type) -> Any:
    result = _member_hints(method).get("return", Any)
    return owner if result is typing.Self else result


def _call_method(value: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(value, name)(*args, **kwargs)


def _refusal(use: str) -> Callable[..., NoReturn]:
    def refuse(self: Pending, *args: Any, **kwargs: Any) -> NoReturn:
        # A constructor such as Graph.from_csr is no stage, and the line to name is the one that called it.
        frames, ours = inspect.stack(0)[1:], ("gpuflow.data", "gpuflow.kernels.runtime")
        caller = next(each for each in frames if each.frame.f_globals.get("__package__") not in ours)
        raise WiringError(
            f"{caller.function}() tries {use} on the result of {self._promise.origin}, which is not yet computed "
            f"(line {caller.lineno}). A pipeline only wires stages together: move this into a stage."
        )

    return refuse


_BINARY: tuple[str, ...] = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "divmod", "pow")
_BINARY += ("and", "or", "xor", "lshift", "rshift")
REFUSED_USES = {
    "a truth test": ("bool",),
    "a comparison": ("eq", "ne", "lt", "le", "gt", "ge", "contains"),
    "iteration": ("iter", "len"),
    "hashing, as for a set or a dict's key,": ("hash",),
    "an assignment": ("setattr", "setitem", "delitem"),
    "arithmetic": (*_BINARY, *(f"r{name}" for name in _BINARY), "neg", "pos", "abs", "invert", "round"),
    "a conversion": ("int", "float", "index", "str", "format", "fspath", "array"),
}
for _use, _names in REFUSED_USES.items():
    for _name in _names:
        setattr(Pending, f"__{_name}__", _refusal(_use))
