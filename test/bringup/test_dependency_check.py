import importlib.metadata
import subprocess
import sys

import pytest

from mint_ros.cli import main

# In a process of its own, since other tests load kernels too. A kernel that only kernels call is compiled with them.
FIND_UNCOMPILED_SCRIPT = """
import ast, inspect, sys
from mint_ros.bringup.jit_warmup import precompile_kernels
precompile_kernels()
for name, module in list(sys.modules.items()):
    if name.startswith("mint_ros.") and name.split(".")[1] in ("mapping", "planning", "flight", "mission", "core"):
        for function in ast.walk(ast.parse(inspect.getsource(module))):
            if isinstance(function, ast.FunctionDef) and "@njit" not in ast.unparse(function):
                for node in ast.walk(function):
                    if getattr(vars(module).get(getattr(node, "id", None)), "signatures", None) == []:
                        print(f"{name}:{node.id}")
"""


def test_doctor_passes_with_all_dependencies_installed(capsys):
    assert main(["doctor"]) == 0
    assert "MISSING" not in capsys.readouterr().out


def test_doctor_reports_missing_package_with_its_extra(capsys, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: ["numpy", 'not-installed; extra == "pacman"'])
    assert main(["doctor"]) == 0
    assert 'pip install ".[pacman]" (lacks not-installed)' in capsys.readouterr().out


def test_doctor_fails_on_missing_essential_package(capsys, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: ["not-installed"])
    assert main(["doctor"]) == 1
    assert "MISSING Python packages" in capsys.readouterr().out


@pytest.mark.slow
def test_jit_warmup_compiles_every_flight_kernel():
    """Compiling a kernel in flight stalls its node for seconds, which triggers the dead-node failsafe."""
    result = subprocess.run([sys.executable, "-c", FIND_UNCOMPILED_SCRIPT], capture_output=True, text=True, check=True)
    assert result.stdout.split() == []
