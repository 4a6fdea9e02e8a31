"""`resume` sees every ordinary edit of the code, and says when it cannot see."""

import importlib
import sys
import threading

import dask
import pytest

import gpuflow as gf

PRELUDE = "import dataclasses, enum, functools, logging, os, re, sys, threading, numpy as np, gpuflow as gf\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Write and load a module that defines `rule`, and give the results of a resumed batch that calls `rule(4)`."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("work", "rules", "more_rules"):
            sys.modules.pop(name, None)

    def run(definition, *, folder="code", **others):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(tmp_path / folder)
        others["work"] = f"{PRELUDE}{definition}\n@gf.stage\ndef work(x): return rule(x)\n"
        for name, source in others.items():
            (tmp_path / folder / f"{name}.py").write_text(source)
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("work").work.map([4]).compute(resume=tmp_path / "done")

    yield run
    forget()


# A definition of `rule` with a gap, two ways to fill it, and what `rule(4)` gives after the second.
EDITS = {
    "regex": ("WORD = re.compile('{}')\ndef rule(x): return bool(WORD.match(str(x)))", "4", "5", False),
    "method of a regex": ("test = re.compile('{}').match\ndef rule(x): return bool(test(str(x)))", "4", "5", False),
    "struct": ("S = __import__('struct').Struct('{}')\ndef rule(x): return S.size", "i", "q", 8),
    "view of a dict": ("V = dict(a={}).values()\ndef rule(x): return sum(V)", 2, 3, 3),
    "array with a unit": (
        "class Q(np.ndarray): pass\nq = np.ones(1).view(Q)\nq.unit = {}\ndef rule(x): return q.unit", 2, 3, 3
    ),
    "ufunc": ("rule = np.{}", "sqrt", "square", 16),
    "method of a ufunc": ("f = np.{}.reduce\ndef rule(x): return f([x, 3])", "add", "multiply", 12),
    "ufunc of SciPy": ("import scipy.special\nrule = scipy.special.{}", "expit", "gamma", 6),
    "builtin": ("import math\nrule = math.{}", "sqrt", "factorial", 24),
    "partial of a ufunc": ("rule = functools.partial(np.{}, 3)", "add", "multiply", 12),
    "named partial": ("def f(x, k): return x * k\nrule = functools.wraps(f)(functools.partial(f, k={}))", 2, 3, 12),
    "singledispatch": ("rule = functools.singledispatch(lambda x: 0)\nrule.register(int, lambda x: {})", 1, 2, 2),
    "function attribute": ("def rule(x): return x * rule.factor\nrule.factor = {}", 2, 3, 12),
    "stage attribute": ("@gf.stage\ndef rule(x): return x * rule.factor\nrule.factor = {}", 2, 3, 12),
    "decorated library function": (
        "def times(k, f): return functools.wraps(f)(lambda x: k * f(x))\nrule = times({}, np.sum)", 2, 3, 12
    ),
    "decorator class": (
        "class Times:\n def __init__(self, k, f): self.k = k; functools.update_wrapper(self, f)\n"
        " def __call__(self, x): return self.k * self.__wrapped__(x)\nrule = Times({}, abs)", 2, 3, 12
    ),
    "cache": ("@functools.cache\ndef rule(x): return x * {}", 2, 3, 12),
    "context manager": (
        "import contextlib\n@contextlib.contextmanager\ndef k(): yield {}\ndef rule(x):\n with k() as f: return x * f",
        2, 3, 12,
    ),
    "vectorize": ("f = np.vectorize(lambda x: x / 3, otypes='{}')\ndef rule(x): return float(f(x))", "d", "l", 1),
    "numba": ("import numba\nf = numba.njit(lambda x: x * {})\ndef rule(x): return f.py_func(x)", 2, 3, 12),
    "itemgetter": ("import operator\nf = operator.itemgetter({})\ndef rule(x): return f([x, 7])", 0, 1, 7),
    "list that is added to": ("L = [{}]\ndef rule(x): return (L.append(x), L)[1][0]", 1, 2, 2),
    "enum": ("class K(enum.Enum): A = {}\ndef rule(x): return K.A.value", 1, 2, 2),
    "dataclass default": ("@dataclasses.dataclass\nclass C: k: int = {}\ndef rule(x): return C().k", 1, 2, 2),
    "slots": ("class C: __slots__ = 'k'\nc = C(); c.k = {}\ndef rule(x): return c.k", 1, 2, 2),
    "property": ("class C:\n k = property(lambda self: {})\ndef rule(x): return C().k", 1, 2, 2),
    "seed": ("R = np.random.default_rng({})\ndef rule(x): return int(R.integers(100))", 0, 1, 47),
    "environment": ("os.environ['A_FACTOR'] = '{}'\ndef rule(x): return os.environ.pop('A_FACTOR')", 1, 2, "2"),
}  # fmt: skip


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_is_seen_and_nothing_else(run, kind, monkeypatch):
    monkeypatch.setenv("A_FACTOR", "")
    definition, old, new, expected = EDITS[kind]
    assert [run(definition.format(old)).resumed for _ in range(2)] == [[], [0]]
    assert run(definition.format(new)) == [expected]


@pytest.mark.parametrize(
    "definition",
    [
        "import rules\ndef rule(x): return rules.scale(x)",
        "import rules\ndef rule(x): return getattr(rules, 'scale')(x)",
        "import rules\ndef use(module, x): return module.scale(x)\ndef rule(x): return use(rules, x)",
        "def rule(x):\n import rules\n return rules.scale(x)",
        "def rule(x):\n from rules import scale\n return scale(x)",
    ],
    ids=["attribute", "getattr", "passed on", "import in the body", "from in the body"],
)
def test_an_edit_of_another_module_is_seen(run, definition):
    def with_factor(factor, comment=""):
        return run(
            definition, rules=f"{comment}from more_rules import scale", more_rules=f"scale = lambda x: x * {factor}"
        )

    assert (with_factor(2), with_factor(2, "# A comment.\n").resumed, with_factor(3)) == ([8], [0], [12])


def test_code_in_a_folder_named_like_site_packages_is_the_users_own(run):
    assert [run(f"def rule(x): return x + {k}", folder="my-packages")[0] for k in (1, 2)] == [5, 6]


def test_a_package_that_is_installed_from_a_folder_is_the_users_own(run, tmp_path):
    (records := tmp_path / "site-packages/work-1.0.dist-info").mkdir(parents=True)
    (records / "direct_url.json").write_text('{"dir_info": {}, "url": "file:///project"}')
    (records / "RECORD").write_text("work.py,,\n")
    assert [run(f"def rule(x): return x + {k}", folder="site-packages")[0] for k in (1, 2)] == [5, 6]


@pytest.mark.parametrize(
    "thing",
    [
        "logging.getLogger(__name__)",
        "logging.LoggerAdapter(logging.getLogger(), {})",
        "logging.getLogger().info",
        "threading.Lock()",
        "threading.RLock()",
        "threading.Semaphore(2)",
        "threading.Event()",
        "__import__('multiprocessing').Lock()",
        "__import__('dask.utils').utils.SerializableLock()",
        "__import__('concurrent.futures').futures.ThreadPoolExecutor(1)",
        "sys.stderr",
        "open(os.devnull, 'a')",
        "__import__('random').random",
        "np.random.rand",
        "np.linalg.norm",
        "__import__('scipy.sparse.csgraph').sparse.csgraph.connected_components",
        "__import__('pyarrow.compute').compute.add",
        "__import__('json').dumps",
        "(gf.verify, gf.color, gf.Graph.from_edges)",
    ],
)
def test_loggers_locks_and_functions_of_libraries_resume(run, thing):
    definition = f"import random\nrandom.random(), np.random.rand()\nTHING = {thing}\ndef rule(x): return THING and x"
    assert [run(definition).resumed for _ in range(2)] == [[], [0]]


@pytest.mark.parametrize(
    ("thing", "named"),
    [
        ("__import__('sqlite3').connect(':memory:')", "a Connection in THING"),
        ("{'numbers': (n for n in range(3))}", "a generator in THING"),
        ("open(__file__)", "a TextIOWrapper in THING"),
        ("[__import__('polars').LazyFrame()]", "a LazyFrame in THING"),
        ("threading.local()", "a _local in THING"),
        ("np.frompyfunc(abs, 1, 1)", "a ufunc in THING"),
        ("lambda: globals()['K']", r"what globals\(\) finds"),
    ],
)
def test_what_cannot_be_seen_through_runs_again_with_a_warning(run, thing, named):
    if "polars" in thing:
        pytest.importorskip("polars")
    for _ in range(2):
        with pytest.warns(UserWarning, match=named):
            results = run(f"THING = {thing}\ndef rule(x): return THING and x")
        assert (results, results.resumed) == ([4], [])


def test_one_warning_for_a_batch_whose_other_items_resume(tmp_path):
    batch = gf.stage(lambda item: 1).map([threading.local(), threading.Lock(), threading.local(), 5])
    for resumed in ([], [1, 3]):
        with pytest.warns(UserWarning, match="cannot see changes to a _local") as warned:
            assert batch.compute(resume=tmp_path).resumed == resumed
        assert len(warned) == 1


SCRIPT = """
import abc, collections, dataclasses, enum, typing
import pyarrow as pa
import gpuflow as gf

class Kind(enum.Enum):
    SMALL = 1

class Pair(typing.NamedTuple):
    low: int = 0

class Rule(abc.ABC):
    __slots__ = ("limit",)
    zeta, alpha = 1, 2
    def second(self): return self.zeta
    @classmethod
    def first(cls): return cls.alpha

@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Count(gf.Value):
    total: int
    def to_arrow(self): return pa.table({"total": [self.total]})
    @classmethod
    def from_arrow(cls, table, *, device=None): return cls(table["total"][0].as_py())
    def summary(self): return {"total": self.total}

@dataclasses.dataclass
class Options:
    tags: list = dataclasses.field(default_factory=list)

@gf.stage
def work(x, options):
    return Count(x + Kind.SMALL.value + Pair().low + Rule.first() + len(options.tags))
"""


def test_a_type_resumes_while_an_empty_copy_of_it_awaits_collection(tmp_path):
    scope = {"__name__": "__main__"}
    exec(SCRIPT, scope)
    batch = scope["work"].map([1, 2], scope["Options"]())
    batch.compute(resume=tmp_path)
    _skeleton = type(gf.Value)("Count", (gf.Value,), {"__module__": "__main__"})  # As cloudpickle leaves one.
    results = batch.compute(resume=tmp_path)
    assert (results.resumed, [count.total for count in results]) == ([0, 1], [4, 5])


def test_types_of_a_script_resume_between_a_cluster_and_threads(cpu_cluster, tmp_path):
    scope = {"__name__": "__main__"}
    exec(SCRIPT, scope)
    batch = scope["work"].map([1, 2], scope["Options"]())
    with dask.config.set(scheduler=cpu_cluster):
        batch.compute(resume=tmp_path)
    results = batch.compute(resume=tmp_path)
    assert (results.resumed, [count.total for count in results]) == ([0, 1], [4, 5])
