"""Compiled kernels, kept on disk between runs.

Numba's own cache believes whatever it finds, and fails where it cannot write. Here a file is used
only if its checksum holds. Otherwise the kernel is compiled again, and kept if that is possible.
Numba is imported late, since checking a survey reaches this module and must not load it.
"""

import functools
import hashlib
import inspect
import os
import pickle
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import platformdirs

from verify.model.errors import InputError
from verify.model.progress import task, tick
from verify.surveys.workers import SECONDS_A_LOOK

_LOADING = threading.Lock()


def cache_folder() -> Path:
    if not (chosen := os.environ.get("VERIFY_CACHE")):
        return platformdirs.user_cache_path("verify").expanduser()
    try:
        Path(chosen).mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"set VERIFY_CACHE to a folder that you can write ({error})") from None
    return Path(chosen)


def compiled(source: str) -> Callable[..., None]:
    """The Numba function `run` that `source` defines."""

    def cached(run: Any, cache: _Cache) -> Any:
        run._cache = cache
        return _patient(run)

    return _loaded(source, "lanes.py", cached)


def callback(source: str) -> Any:
    """The `run` that `source` defines, as a C function of an array and its address."""
    from numba import types
    from numba.core.ccallback import CFunc

    def built(run: Any, cache: _Cache) -> Any:
        signature = (types.CPointer(types.float64), types.intp), types.void
        options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
        function: Any = CFunc(run, signature, {}, options)
        function._cache = cache
        _aside(function.compile)
        return function

    return _loaded(source, "entries.py", built).ctypes


def _loaded(source: str, library: str, finish: Callable[[Any, "_Cache"], Any]) -> Any:
    inlined = Path(__file__).with_name(library).read_text(encoding="utf-8")
    name = "verify_kernel_" + _digest((source + inlined).encode()).hex()
    with _LOADING:
        if name not in sys.modules:  # where Numba looks for the globals of what it loads
            module = ModuleType(name)
            exec(source, vars(module))  # noqa: S102 (our own)
            sys.modules[name] = module
        names = vars(sys.modules[name])
        if "finished" not in names:
            names["finished"] = finish(names["run"], _Cache(name))
    return names["finished"]


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`numba.njit` with this cache, for a function that calls no other of ours."""
    import numba

    dispatcher: Any = numba.njit(function)
    dispatcher._cache = _Cache(function.__module__ + inspect.getsource(function))
    return _patient(dispatcher)


def _patient(dispatcher: Any) -> Callable[..., Any]:
    """Each call heeds the time limit, even while it waits for its machine code."""
    from numba import typeof

    @functools.wraps(dispatcher, updated=())
    def call(*arguments: Any) -> Any:
        tick()
        if not dispatcher.overloads:
            _aside(lambda: dispatcher.compile(tuple(map(typeof, arguments))))
        return dispatcher(*arguments)

    return call


def _aside(compile: Callable[[], Any]) -> None:
    """LLVM cannot be cut into pieces, and would swallow a Ctrl-C. So it runs in another thread."""
    with task("Compiling a kernel"):
        thread = ThreadPoolExecutor(1, "compiler")
        job = thread.submit(compile)
        thread.shutdown(wait=False)
        while not wait([job], SECONDS_A_LOOK).done:
            tick()
    job.result()


class _Cache:
    """One file for each signature: a checksum, and then the machine code.

    A RuntimeError means that there is no home folder.
    """

    cache_path = None  # Numba's statistics ask for it

    def __init__(self, identity: str) -> None:
        self.identity = identity

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core import compiler

        context.refresh()
        with suppress(OSError, RuntimeError):
            path = self._path(signature, context)
            stored = path.read_bytes()
            checksum, code = stored[:16], stored[16:]
            if checksum == _digest(path.name.encode() + code):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))  # noqa: S301
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core import serialize

        code = serialize.dumps(result._reduce())
        with suppress(OSError, RuntimeError):
            path = self._path(signature, result.target_context)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_digest(path.name.encode() + code) + code)

    def _path(self, signature: Any, context: Any) -> Path:
        import numba

        machine = (context.codegen().magic_tuple(), numba.__version__, sys.version)
        key = repr((self.identity, signature, machine))
        return cache_folder() / f"{_digest(key.encode()).hex()}.nbc"


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
