"""Each test starts Python afresh, since what Numba compiles is settled on import."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tsrnn
from tsrnn._engine.kernels.vectors import LANES

TESTS = Path(__file__).parents[1]
# A small kernel in a copy of the package, whose callee lives in another file.
PROBE = """
from tsrnn._engine.kernels.activations import soften
from tsrnn._engine.kernels.compiling import entry
from tsrnn._engine.kernels.vectors import LANES, splat, total

@entry
def probe(x):
    return total(soften(splat(x))) / LANES
"""
RUN = "from tsrnn._engine.kernels.probe import probe; print(probe(6.0), len(probe.stats.cache_hits))"


def python(*arguments, folder=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "TSRNN_LANES")}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def kernels(tmp_path):
    shutil.copytree(Path(tsrnn.__file__).parent, tmp_path / "tsrnn", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "tsrnn/_engine/kernels/probe.py").write_text(PROBE)
    return tmp_path / "tsrnn/_engine/kernels"


def test_a_second_process_compiles_nothing_until_a_callee_changes(kernels, tmp_path):
    assert [python("-c", RUN, folder=tmp_path).split() for _ in range(2)] == [["3.0", "0"], ["3.0", "1"]]
    callee = kernels / "activations.py"
    callee.write_text(callee.read_text().replace("return x / sqrt(", "return 2 * x / sqrt("))
    assert python("-c", RUN, folder=tmp_path).split() == ["6.0", "0"]


def test_a_damaged_cache_file_is_compiled_and_written_again(kernels, tmp_path):
    python("-c", RUN, folder=tmp_path)
    for suffix, damage in ("nbi", lambda _: b""), ("nbc", lambda data: data[:200] + bytes(len(data) - 200)):
        (file,) = kernels.glob(f"__pycache__/probe*.{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert python("-c", RUN, folder=tmp_path).split() == ["3.0", "0"]
    assert python("-c", RUN, folder=tmp_path).split() == ["3.0", "1"]


def test_kernels_run_where_no_cache_can_be_written(kernels, tmp_path):
    blocker = kernels / "__pycache__"
    blocker.touch()  # a file in the folder's place stops even the superuser
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(blocker))
    assert python("-c", RUN, folder=tmp_path, **homes).split() == ["3.0", "0"]


def test_a_first_run_leaves_the_network_to_a_second_process_and_the_next_run_compiles_nothing(tmp_path):
    script = (
        "import numpy, tsrnn; from tsrnn._engine.batches import gather_tiles; from tsrnn._engine.learner import work;"
        "tsrnn.RNNForecaster(max_steps=2, n_jobs=2).fit(numpy.arange(30.0)).forecast();"
        "print(*(len(kernel.stats.cache_misses) for kernel in (gather_tiles, work)))"
    )
    assert [python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).split() for _ in range(2)] == [["1", "0"], ["0", "0"]]


@pytest.mark.parametrize("fault", ["first._SCRIPT = 'raise SystemExit(1)'", "sys.executable += '-gone'"])
def test_a_first_run_compiles_the_network_itself_if_the_second_process_fails(fault, tmp_path):
    script = (
        f"import sys, tsrnn, tsrnn._engine.first_run as first; {fault};"
        "tsrnn.RNNClassifier(max_steps=2, n_jobs=2).fit(list('abc' * 20));"
        "print(len(first.work.stats.cache_misses))"
    )
    assert python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["1"]


@pytest.mark.parametrize("lanes", [width for width in (4, 8, 16) if width != LANES])
def test_the_kernel_tests_pass_at_the_other_widths(lanes, tmp_path):
    processor = {"NUMBA_CPU_NAME": "generic"} if lanes == 4 else {}
    tests = [
        str(TESTS / name)
        for name in ("engine/test_gradients.py", "engine/test_pytorch.py", "engine/test_activations.py")
    ]
    environment = {"TSRNN_LANES": str(lanes), "NUMBA_CACHE_DIR": str(tmp_path), **processor}
    assert " passed" in python("-m", "pytest", "-p", "no:cacheprovider", "-n0", *tests, **environment)
