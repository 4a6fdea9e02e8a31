"""Keeping finished items in a folder, and telling whether they still hold.

A file is named after the fingerprint of its item's plan: the stages with their code and arguments. Inside, it lists the
state of the files that the item read and wrote, and it counts only while they are all still so.
"""

import copyreg
import os
import re
import threading
import uuid
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache, partial
from typing import Any

from gpuflow.engine.resume.file_states import EXISTS, SharedState, file_state, files_in, folder_state, url_state
from gpuflow.engine.resume.fingerprint import Fingerprint, Origin, digest_of_bytes, digest_of_parts, fingerprint
from gpuflow.engine.resume.opaque import Opaque
from gpuflow.engine.resume.opened_files import noting_opened
from gpuflow.engine.resume.stored import StoredResult, encode_result
from gpuflow.engine.trace.plan import Nested, Plan, Ref, Step, leaves_of
from gpuflow.errors import InputError
from gpuflow.paths import is_url, local_path, locate

# The digests of a plan's own classes, and of what rebuilds them, are part of the stored format: they must not follow
# gpuflow's layout or version.
_PLAN_CLASSES = {
    id(Ref): bytes.fromhex("7073f077d24fbdfe33571c64f672590a0d6e6dd90f7da8279be9ffeccc8cd826"),
    id(Nested): bytes.fromhex("e77b5717255f6b1c45b05e6cd7e8aca57b2ec526719ba95c6bacd4d1273d53a6"),
    id(vars(copyreg)["__newobj__"]): bytes.fromhex("106d72237df568935bf61175ffd9522900143b57911a84466b13db91125d1f5b"),
}
_PATH = re.compile(r"\S*\w[./]\w\S*")
_TOO_WIDE = re.compile(r"[/.~*]*|/(dev|proc|sys|tmp|home|usr|var|etc)/?")  # Such as the separator "/".
_MOST_MISSING_PATHS = _MOST_WEB_ADDRESSES = 64


class Store:
    def __init__(self, folder: str, common: list[Any]) -> None:
        self.folder, self._system = folder, None
        try:
            if is_url(folder):
                self._system, self.folder = locate(folder)
            (self._system or os).makedirs(self.folder, exist_ok=True)
        except (OSError, InputError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot use {folder} as the resume folder: {reason}") from None
        self._id = uuid.uuid4().hex
        self._shared_states: dict[str, SharedState] = {}
        self.listed_folders: set[str] = set()
        self._of_refs: dict[int, Fingerprint] = {}
        # All of these are digested before any item runs, since a stage may change what it holds.
        self._common = {id(part): self._for_all_items(part) for part in common}

    def _for_all_items(self, part: Any) -> Fingerprint | Opaque:
        try:
            digest, texts = _checked(fingerprint(part, _PLAN_CLASSES))
            # Most texts in code or in a list are no paths, and only some of those that name nothing yet may be outputs.
            missing = [text for text, origin in texts.items() if self.state(text, origin) is None]
            likely = [text for text in missing if texts[text] > Origin.LITERAL or _PATH.fullmatch(text)]
            for text in set(missing).difference(likely if len(likely) <= _MOST_MISSING_PATHS else ()):
                del texts[text]
        except Opaque as error:
            return error
        return Fingerprint(digest, texts)

    def _fingerprint(self, part: Any) -> Fingerprint:
        if type(part) is Ref:
            if part.index not in self._of_refs:
                self._of_refs[part.index] = Fingerprint(fingerprint(part, _PLAN_CLASSES).digest, {})
            return self._of_refs[part.index]
        found = self._common.get(id(part)) or _checked(fingerprint(part, _PLAN_CLASSES))
        if isinstance(found, Opaque):
            raise Opaque(*found.args)
        return found

    def entry_of(self, plan: Plan) -> "Entry":
        """Raises `Opaque` if the plan cannot be resumed."""
        named: dict[str, Origin] = {}
        steps = []
        # Each part is digested by itself, so the key does not depend on which parts the batch has in common.
        for step in plan.steps:
            function, *parts = map(self._fingerprint, (step.function, *step.args, *step.kwargs.values()))
            steps.append(_digest_of_step(function.digest, tuple([part.digest for part in parts]), tuple(step.kwargs)))
            # Stages take their data first. The first stage to get a path tells whether it is a source.
            for place, (_, texts) in enumerate((*parts, function)):
                for text, origin in texts.items():
                    if origin > named.get(text, -1) < Origin.ARGUMENT:
                        is_data = place == 0 and step.args and origin == Origin.ARGUMENT
                        named[text] = Origin.SOURCE if is_data else origin
        output = digest_of_bytes(self._fingerprint(plan.output).digest)
        key = digest_of_parts(b"tuple", [digest_of_parts(b"list", steps), output]).hex()[:40]
        return Entry(self, f"{self.folder}/{key}.arrow", named)

    def state(self, path: str, origin: Origin, *, again: bool = False) -> Any:
        """The state of whatever `path` names. With `again`, a shared one that has changed in this batch is `EXISTS`."""
        if (local := local_path(path)) is None:
            # A request to a web address in the code might do anything, and need not be for a file.
            if origin < (Origin.ARGUMENT if path.startswith("http") else Origin.VARIABLE):
                return None
            find = partial(url_state, path)
        else:
            state = file_state(local)
            if not (state == EXISTS or (state is None and "*" in path)):
                return state
            # A word in the code names a folder only by chance.
            if (origin == Origin.LITERAL and "/" not in path) or (origin < Origin.SOURCE and _TOO_WIDE.fullmatch(path)):
                return None
            find = partial(folder_state, local, self.folder)
        if origin == Origin.SOURCE and not again:
            return find()
        if path not in self._shared_states:
            self._shared_states[path] = SharedState(find)
        shared = self._shared_states[path]
        return EXISTS if again and shared.has_changed() else shared.first

    def read(self, path: str) -> bytes:
        with self._system.open(path, "rb") if self._system else open(path, "rb", buffering=0) as file:
            return file.read()

    def write(self, path: str, content: Any) -> None:
        if self._system:  # A file that is cut short fails its checksum.
            self._system.pipe_file(path, content.to_pybytes())
            return
        unfinished = f"{path}.{self._id}.{threading.get_ident()}.partial"
        try:
            with open(unfinished, "wb") as file:
                file.write(content)
            os.replace(unfinished, path)
        except BaseException:
            with suppress(OSError):
                os.remove(unfinished)
            raise


def _checked(found: Fingerprint) -> Fingerprint:
    """So many addresses are more likely labels than files, and each would cost a request."""
    if len(found.texts) > _MOST_WEB_ADDRESSES:
        passed = (text for text, origin in found.texts.items() if origin == Origin.ARGUMENT)
        if sum(text.startswith(("http://", "https://")) for text in passed) > _MOST_WEB_ADDRESSES:
            raise Opaque(f"an argument with over {_MOST_WEB_ADDRESSES} web addresses")
    return found


@lru_cache(maxsize=256)
def _digest_of_step(function: bytes, parts: tuple[bytes, ...], names: tuple[str, ...]) -> bytes:
    """The `fingerprint` of `(function, arguments, sorted options)`, without a walk. The options come last."""
    digests, count = [*map(digest_of_bytes, parts)], len(parts) - len(names)
    options = sorted(zip(names, digests[count:], strict=True))
    pairs = [digest_of_parts(b"tuple", [repr(name).encode(), digest]) for name, digest in options]
    lists = [digest_of_parts(b"list", each) for each in (digests[:count], pairs)]
    return digest_of_parts(b"tuple", [digest_of_bytes(function), *lists])


class Entry:
    """The place of one item in the store. `named` has every text in its plan that might be a path."""

    def __init__(self, store: Store, path: str, named: dict[str, Origin]) -> None:
        self._store = store
        self._path = path
        self._named = named
        self._before = {path: store.state(path, origin) for path, origin in named.items()}
        self._outputs: set[str] = set()
        self._written: set[str] = set()
        self._opened: dict[str, Any] = {}

    def load(self, keep_on_device: bool) -> tuple[Any, list[str]] | None:
        """The stored result and the files that it wrote, unless it is missing, damaged or out of date."""
        try:
            stored = StoredResult(self._store.read(self._path))
            states = {path: None for path, state in self._before.items() if state is not None} | stored.facts
            for path, expected in states.items():
                found = self._before.get(path)
                if expected is not None and (found is None or path not in self._before):
                    local = local_path(path) if expected == EXISTS else None
                    found = self._now(path) if local is None else file_state(local)
                if found != expected and not (expected == EXISTS and found is not None):
                    return None
            return stored.result(keep_on_device), stored.written
        except (InputError, OSError, Opaque):
            return None

    def _now(self, path: str) -> Any:
        return self._store.state(path, Origin.SOURCE)

    def watching(self, step: Step) -> AbstractContextManager[None]:
        """To be entered while `step` runs. gpuflow's own stages announce their files."""
        is_ours = (step.function.__module__ or "").startswith("gpuflow.")
        return nullcontext() if is_ours else noting_opened(self._opened)

    def note_input(self, path: str) -> None:
        """A reader is about to open it."""
        if path not in self._outputs and (self._named.get(path) != Origin.SOURCE or self._before[path] is None):
            self._named[path], self._before[path] = Origin.SOURCE, self._now(path)

    def note_result(self, result: Any) -> None:
        """Writers return their paths."""
        for leaf in leaves_of(result):
            if isinstance(leaf, str) or hasattr(type(leaf), "__fspath__"):  # Quicker than `os.PathLike`.
                self._outputs.add(os.fsdecode(leaf))

    def note_output(self, path: str) -> None:
        """A writer is about to open it."""
        self._outputs.add(path)
        self._written.add(path)

    def save(self, result: Any, written: list[str], downloaded: dict[int, Any]) -> None:
        """`written` has the files of gpuflow's writers, and `downloaded` host copies of arrays of `result`."""
        states: dict[str, Any] = {}
        for path, origin in self._named.items():
            before = self._before[path]
            if origin == Origin.SOURCE and before is not None:
                states[path] = before  # A source that changed during the run will thus be read again.
            elif path not in self._outputs:
                now = self._store.state(path, origin, again=True)
                states[path] = now if now in (before, None) else EXISTS  # Such as a log that other items share.
        for path in self._outputs - states.keys():
            states |= self._output_states(path, path in self._written or path in self._named)
        for path, state in self._opened.items():
            if state and states.get(path) in (None, EXISTS) and file_state(path):  # A temporary file is gone by now.
                states[path] = state
        facts = {path: state for path, state in states.items() if state is not None}
        self._store.write(self._path, encode_result(result, facts, written, downloaded))

    def _output_states(self, path: str, is_path: bool) -> dict[str, Any]:
        if (local := local_path(path)) is None:
            with suppress(Opaque):  # Returned text may merely look like the URL of a file.
                return {path: self._now(path) if is_path or not path.startswith("http") else None}
            return {}
        states = {path: file_state(local)}
        # The files in a folder that many items return are listed with the first of them.
        if states[path] == EXISTS and not _TOO_WIDE.fullmatch(path) and path not in self._store.listed_folders:
            self._store.listed_folders.add(path)
            states |= dict.fromkeys(files_in(local, self._store.folder), EXISTS)
        return states
