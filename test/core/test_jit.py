"""The disk cache of compiled kernels follows the modules that they depend on."""

import os
import shutil
import subprocess
import sys

import pytest

from mint_ros.core import jit

KERNEL_SOURCE = """
from mint_ros.core.jit import njit
from mint_ros.margins import MARGIN_M

@njit(cache=True)
def get_margin():
    return MARGIN_M
"""


@pytest.mark.slow
def test_cached_kernel_is_recompiled_only_after_a_transitive_dependency_changes(tmp_path):
    package = tmp_path / "mint_ros"
    (package / "core").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "core")
    (package / "__init__.py").touch()
    (package / "kernel.py").write_text(KERNEL_SOURCE)
    (package / "margins.py").write_text("from mint_ros import body\nMARGIN_M = 2 * body.RADIUS_M\n")

    def run_kernel(radius_m):
        (package / "body.py").write_text(f"RADIUS_M = {radius_m}\n")
        code = "from mint_ros.kernel import get_margin as f; print(f(), f.stats.cache_hits.total())"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-BPc", code], env=environment, text=True).split()

    assert [run_kernel(radius_m) for radius_m in (0.25, 0.25, 0.5)] == [["0.5", "0"], ["0.5", "1"], ["1.0", "0"]]
