"""Imports point one way. Only the public classes reach upward, and only inside a method."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "models" / "plainbayes"
LAYERS = [
    "errors",
    "maths",
    "quantity",
    "data",
    "modelling",
    "inference",
    "answers output fit model builders pickling",
    "cli",
    "__main__ __init__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def test_modules_import_only_from_their_own_layer_or_below():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.parse(path.read_text("utf-8")).body:
            ours = isinstance(node, ast.ImportFrom) and node.module.startswith("plainbayes.")
            if ours and RANK[node.module.split(".")[1]] > RANK[own]:
                upward.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert upward == []
