"""The kernel cache: it is used, it cannot go stale, and damage to it does no harm."""

import os
import subprocess
import sys
import time

import pytest

PROGRAM = """
import weft as wp
@wp.func
def inner(x: int):
    return x + {amount}
@wp.kernel
def k(out: wp.array[int]):
    out[0] = inner(10)  # {comment}
out = wp.zeros(1, dtype=int, device="{device}")
wp.launch(k, 1, [out], device="{device}")
print(out.numpy()[0], wp.statistics()["kernels_compiled"], "libnvrtc" in open("/proc/self/maps").read())
"""


@pytest.fixture
def run(run_python, tmp_path, device):
    def run_program(amount=1, comment="", cache=tmp_path / "new" / "cache"):
        text = PROGRAM.format(amount=amount, comment=comment, device=device)
        value, compiled, loaded_nvrtc = run_python("-c", text, WEFT_CACHE_PATH=cache).split()
        assert loaded_nvrtc == str(device.is_cuda and compiled != "0")
        return int(value), int(compiled)

    return run_program


def test_only_a_change_of_meaning_builds_again(run):
    assert [run(), run(), run(comment="reworded"), run(amount=2), run()] == [
        (11, 1),
        (11, 0),
        (11, 0),
        (12, 1),
        (11, 0),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: bytes(len(b)),
        lambda b: b[:-9],
        lambda b: b[:700] + bytes([b[700] ^ 1]) + b[701:],
    ],
)
def test_a_damaged_entry_is_a_miss(run, tmp_path, damage):
    run()
    (entry,) = (tmp_path / "new" / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == [(11, 1), (11, 0)]


def test_a_cache_that_cannot_be_written(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(cache=tmp_path / "file" / "cache") == (11, 1)


FULL_DISK = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, resource.RLIM_INFINITY))
"""


def test_a_full_disk(run_python, tmp_path):
    """The limit is on the size of a file. The compiler lifts it, and makes the entry the largest file."""
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\nulimit -f unlimited\ncc "$@" && truncate -s 1M "$TMPDIR"/*/kernel.so\n')
    compiler.chmod(0o755)
    cache, program = tmp_path / "cache", PROGRAM.format(amount=1, comment="", device="cpu")
    variables = {"WEFT_CC": compiler, "WEFT_ALSO_BUILD_FOR": "", "TMPDIR": tmp_path}
    run_python("-c", program, WEFT_CACHE_PATH=cache, **variables)
    (entry,) = cache.iterdir()
    entry_bytes = entry.stat().st_size
    entry.unlink()

    no_room_for_the_entry = FULL_DISK.format(limit=entry_bytes - 1) + program
    assert "11 1 " in run_python("-c", no_room_for_the_entry, WEFT_CACHE_PATH=cache, **variables)
    no_room = (
        FULL_DISK.format(limit=0) + "import sys\nsys.excepthook = lambda _, e, __: (print(e), sys.exit())"
    )
    assert "File too large" in run_python("-c", no_room + program, WEFT_CACHE_PATH=cache, **variables)
    assert sorted(tmp_path.rglob("*")) == [cache, compiler]


def test_a_path_is_only_a_path(run, tmp_path):
    cache = tmp_path / "a b; touch x $(touch y) 'ü"
    assert [run(cache=cache), run(cache=cache)] == [(11, 1), (11, 0)]
    assert list(tmp_path.iterdir()) == [cache]


def test_clearing_takes_only_the_entries(run, run_python, tmp_path):
    cache, clear = tmp_path / "new" / "cache", "import weft; weft.clear_kernel_cache()"
    run_python("-c", clear, WEFT_CACHE_PATH=cache)
    run()
    (cache / "my.kernel").touch()
    run_python("-c", clear, WEFT_CACHE_PATH=cache)
    assert [path.name for path in cache.iterdir()] == ["my.kernel"]


def test_the_oldest_entries_make_room(run, run_python, tmp_path, monkeypatch):
    cache = tmp_path / "new" / "cache"
    run()
    old, recent, abandoned = (cache / f"{n:032x}.kernel{end}" for n, end in enumerate(["", "", ".a1b2c3"]))
    for path, age in ((old, 9000), (recent, 8000), (abandoned, 8000)):
        path.write_bytes(bytes(600_000))
        os.utime(path, (time.time() - age,) * 2)
    monkeypatch.setenv("WEFT_CACHE_LIMIT", "1")
    assert [run(amount=2), run()] == [(12, 1), (11, 0)]
    assert [path.exists() for path in (old, recent, abandoned)] == [False, True, False]


def test_the_cache_is_private(run, run_python, tmp_path):
    cache = tmp_path / "new" / "cache"
    run()
    assert cache.stat().st_mode & 0o077 == 0
    cache.chmod(0o777)
    said = run_python("-c", PROGRAM.format(amount=1, comment="", device="cpu"), WEFT_CACHE_PATH=cache)
    assert said.startswith("11 1 ")
    assert "other users can write" in said


def start(cache, **variables):
    command = [sys.executable, "-c", PROGRAM.format(amount=1, comment="", device="cpu")]
    environment = os.environ | {"WEFT_CACHE_PATH": str(cache), "WEFT_ALSO_BUILD_FOR": ""} | variables
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_six_processes_share_a_cache(tmp_path):
    assert [each.communicate()[0][:2] for each in [start(tmp_path) for _ in range(6)]] == ["11"] * 6
    assert len(list(tmp_path.iterdir())) == 1


def test_a_build_that_is_killed_leaves_the_cache_sound(tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\n[ -z "$KILL" ] || kill -9 $PPID\nexec cc "$@"\n')
    compiler.chmod(0o755)
    variables = {"WEFT_CC": str(compiler), "TMPDIR": str(tmp_path)}
    with start(tmp_path / "cache", KILL="1", **variables) as killed:
        assert killed.wait() == -9
    assert [start(tmp_path / "cache", **variables).communicate()[0][:4] for _ in range(2)] == ["11 1", "11 0"]
