"""One trace for all items of a batch, where their plans cannot differ in anything but the items' own arguments.

That is so if the pipeline can reach nothing but stages and constants, and only passes those arguments on. Tracing is
then a function of their types.
"""

import dis
import inspect
import pathlib
import types
from typing import Any, NamedTuple

from gpuflow.data.value import Value
from gpuflow.engine.trace.plan import Nested, Plan, Ref, Step, leaves_of
from gpuflow.engine.trace.signature import Promise, Promised
from gpuflow.engine.trace.stage import Pipeline, Runnable, Stage
from gpuflow.engine.trace.tracer import REFUSED_USES, trace

_IMMUTABLE = (str, bytes, int, float, pathlib.PurePath, Value)
# These change something outside the function, reach further code, or inspect a placeholder unnoticed.
_IMPURE_OPCODES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "IMPORT_", "MAKE_FUNCTION", "IS_OP", "MATCH_")


class Argument(int):
    """In a template, the item's own argument at this position."""


_COPIED = (Argument, tuple, list, dict, Nested)


class Template(NamedTuple):
    plan: Plan
    varying: tuple[int, ...]
    """The steps that hold an `Argument`, or a container that a stage might change."""

    def plan_for(self, args: tuple[Any, ...]) -> Plan:
        """The plan that tracing would give for an item with these arguments."""
        steps = self.plan.steps.copy()
        for index in self.varying:
            name, function, own, options, *rest = steps[index]
            steps[index] = Step(name, function, _copied(own, args), _copied(options, args), *rest)  # type: ignore[arg-type]
        return Plan(steps, _copied(self.plan.output, args), self.plan.output_needs)


def template_of(
    runnable: Runnable[..., Any], own: tuple[Any, ...], shared: tuple[Any, ...], options: dict[str, Any]
) -> Template | None:
    """The template for items whose arguments have the types of `own`, or None if each must be traced."""
    if not all(isinstance(part, _IMMUTABLE) for part in own):
        return None
    if not all(_is_constant(part, set()) for part in (runnable, *shared, *options.values())):
        return None
    placeholders = [_Placeholder(position, type(part)) for position, part in enumerate(own)]
    try:
        plan = trace(runnable, (*placeholders, *shared), options)
        steps = [step._replace(args=_copied(step.args), kwargs=_copied(step.kwargs)) for step in plan.steps]
        plan = Plan(steps, _copied(plan.output), plan.output_needs)
    except Exception:  # The pipeline looks at an argument.
        return None
    leaves = leaves_of([plan.output, *((step.args, step.kwargs) for step in steps)])
    if not all(type(leaf) is Ref or _is_constant(leaf, set()) for leaf in leaves):
        return None
    varying = (
        index
        for index, step in enumerate(steps)
        if any(type(part) in _COPIED for part in (*step.args, *step.kwargs.values()))
    )
    return Template(plan, tuple(varying))


def _is_constant(part: Any, seen: set[int]) -> bool:
    """Whether a trace can neither change `part`, nor get different answers from it."""
    if part is None or isinstance(part, (*_IMMUTABLE, Stage)) or id(part) in seen:
        return True
    seen.add(id(part))
    if type(part) is tuple:
        return all(_is_constant(member, seen) for member in part)
    function = part._function if isinstance(part, Pipeline) else None
    if not isinstance(function, types.FunctionType):
        return False
    code = function.__code__
    if code.co_exceptiontable or any(name.startswith("__") for name in code.co_names):
        return False
    if any(instruction.opname.startswith(_IMPURE_OPCODES) for instruction in dis.get_instructions(code)):
        return False
    try:
        scope = inspect.getclosurevars(function)
    except ValueError:  # A variable of its closure is not yet assigned.
        return False
    reached = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for named in (*scope.nonlocals.values(), *scope.globals.values(), *scope.builtins.values()):
        is_ours = isinstance(named, types.ModuleType) and named.__name__ in ("gpuflow", "gpuflow.pipelines")
        reached += [getattr(named, name, None) for name in code.co_names] if is_ours else [named]
    return all(_is_constant(member, seen) for member in reached)


def _copied(part: Any, args: tuple[Any, ...] = ()) -> Any:
    """`part` in containers of its own, with an `Argument` for each placeholder, and one of `args` for each of those."""
    kind = type(part)
    if kind is Argument:
        return args[part]
    if kind is tuple or kind is list:
        return kind([_copied(member, args) for member in part])
    if kind is dict:
        return {key: _copied(member, args) for key, member in part.items()}
    if kind is Nested:
        return Nested(_copied(part.structure, args))
    return part._argument if kind is _Placeholder else part


class _Placeholder(Promised):
    """Stands for an argument of any item, and raises at every use but being passed on."""

    def __init__(self, position: int, kind: type) -> None:
        vars(self).update(_argument=Argument(position), _promise=Promise(kind, "the item"))


def _refuse(*args: Any, **kwargs: Any) -> None:
    raise TypeError("the plan depends on the item")


for _name in ("repr", *(name for names in REFUSED_USES.values() for name in names)):
    setattr(_Placeholder, f"__{_name}__", _refuse)
