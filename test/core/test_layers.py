"""import-linter checks import statements against the layers. This checks the import paths held in strings."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULE_PATH = re.compile(r"mint_ros\.(\w+)[\w.]*(:\w+)?")


@pytest.mark.slow
def test_no_import_string_names_a_higher_layer():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = (contract["layers"] for contract in contracts if contract["type"] == "layers")
    depths = {package: depth for depth, layer in enumerate(layers) for package in re.findall(r"\w+", layer)}
    imports = set()
    for path in (ROOT / "mint_ros").rglob("*.py"):
        importer = path.relative_to(ROOT / "mint_ros").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            match = isinstance(node, ast.Constant) and MODULE_PATH.fullmatch(str(node.value))
            if match and match[1] in depths and match[1] != importer:  # an entry-point group is in no layer
                imports.add((importer, match[1]))
    assert ("graph", "sim") in imports
    assert [(importer, imported) for importer, imported in imports if depths[imported] <= depths[importer]] == []
