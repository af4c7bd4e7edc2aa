import sys
from pathlib import Path

import pytest

from verify.engine.kernels import cache

SOURCE = "from numba import njit\n\n@njit\ndef run(x):\n    return 2 * x + {}\n"
DAMAGE = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    "zeroed": lambda data: bytes(len(data)),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VERIFY_CACHE", str(tmp_path))


def later_run(offset=1):
    """The kernel's value at 3, and whether it came from the disk, as in a new process."""
    kernel = cache.compiled(SOURCE.format(offset))
    value = kernel(3)
    del sys.modules[kernel.__module__]
    return value, bool(kernel.__wrapped__.stats.cache_hits)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_kernel_is_compiled_and_kept_again(tmp_path, damage):
    assert later_run() == (7, False)
    [path] = tmp_path.iterdir()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [later_run(), later_run()] == [(7, False), (7, True)]


def test_one_kernel_is_not_taken_for_another(tmp_path):
    later_run(1), later_run(2)
    first, second = tmp_path.iterdir()
    first.write_bytes(second.read_bytes())
    assert (later_run(1)[0], later_run(2)[0]) == (7, 8)


@pytest.mark.parametrize("home", ["file/home", "~no-such-user"])
def test_kernels_run_with_nowhere_to_keep_them(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VERIFY_CACHE")
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: Path(home))
    Path("file").touch()
    assert later_run() == later_run() == (7, False)
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


def double(x):
    return 2 * x


def test_a_written_function_is_kept_in_the_same_folder(tmp_path):
    first, second = cache.jit(double), cache.jit(double)
    assert (first(2), first(0.25), second(2), second(0.25)) == (4, 0.5, 4, 0.5)
    assert len(second.__wrapped__.stats.cache_hits) == len(list(tmp_path.iterdir())) == 2


def test_the_qr_iteration_uses_this_cache():
    from verify.engine.cocycle import qr_iteration

    assert isinstance(qr_iteration.__wrapped__._cache, cache._Cache)
