"""Imports follow the order of the stages and make no circle, wherever in a file they stand."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "models" / "plainbayes"
STAGES = [
    "errors version progress",
    "maths",
    "quantity",
    "data",
    "modelling",
    "inference",
    "answers",
    "output",
    "fit model builders loading plots files",
    "cli",
    "__main__ __init__",
]
RANK = {name: rank for rank, stage in enumerate(STAGES) for name in stage.split()}


def import_graph(package):
    """For each module of the package, those of its modules that it can import."""
    paths = {}
    for path in package.rglob("*.py"):
        parts = path.relative_to(package.parent).with_suffix("").parts
        paths[".".join(parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in paths.items():
        folder = ".".join(path.parent.relative_to(package.parent).parts)
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        named = {name for node in nodes for name in imported(node, module, folder, paths)}
        graph[module] = named & paths.keys() - {module}
    return graph


def imported(node, module, folder, modules):
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=source, names=names, level=level):
            if level:
                source = ".".join(filter(None, [folder.rsplit(".", level - 1)[0], source]))
            inside = [f"{source}.{alias.name}" for alias in names]
            return [name if name in modules else source for name in inside]
        case ast.Call(
            func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
            args=[name, *_],
        ):
            start, is_whole = known_start(name, module)
            return [start] if is_whole else [one for one in modules if one.startswith(start)]
    return []


def known_start(name, module):
    """A module's name as far as the source gives it, and whether that is all of it."""
    start = ""
    for part in name.values if isinstance(name, ast.JoinedStr) else [name]:
        match part:
            case ast.Constant(value=text):
                start += text
            case ast.FormattedValue(value=ast.Name(id="__name__")):
                start += module
            case _:
                return start, False
    return start, True


def upward(graph):
    def rank(module):
        return RANK[f"{module}.__init__".split(".")[1]]

    return sorted(
        f"{module} imports {target}"
        for module, targets in graph.items()
        for target in targets
        if rank(target) > rank(module)
    )


def circle(graph):
    """The modules of one circle, if there is any."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_a_module_imports_only_from_its_stage_and_those_before():
    assert upward(import_graph(PACKAGE)) == []


def test_no_files_import_each_other_in_a_circle():
    assert circle(import_graph(PACKAGE)) == []


def planted(folder, sources):
    package = folder / "plainbayes"
    for name, source in sources.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(source)
    return import_graph(package)


@pytest.mark.parametrize(
    "source",
    [
        "from plainbayes.output.page import write",
        "from plainbayes.output import page",
        "import plainbayes.output.page as page",
        "from ..output import page",
        "from ..output.page import write",
        "def show():\n    from plainbayes.output.page import write",
        "if TYPE_CHECKING:\n    from plainbayes.output.page import Page",
        "def show():\n    import_module('plainbayes.output.page')",
        "def show():\n    importlib.import_module('plainbayes.output.page')",
        "def show(name):\n    import_module(f'plainbayes.output.{name}')",
        "def show(name):\n    import_module(name)",
    ],
)
def test_every_way_of_importing_is_seen(tmp_path, source):
    sources = {"maths/roots.py": source, "output/page.py": "import plainbayes.maths.roots"}
    graph = planted(tmp_path, sources)
    assert upward(graph) == ["plainbayes.maths.roots imports plainbayes.output.page"]
    assert set(circle(graph)) == {"plainbayes.maths.roots", "plainbayes.output.page"}


def test_a_circle_within_a_stage_is_seen_through_a_registry(tmp_path):
    sources = {
        "data/__init__.py": "def named(name):\n    return import_module(f'{__name__}.{name}')",
        "data/cells.py": "from plainbayes.maths import roots",
        "maths/roots.py": "",
    }
    assert circle(planted(tmp_path, sources)) == []
    graph = planted(tmp_path, {"data/cells.py": "from plainbayes.data import named"})
    assert upward(graph) == []
    assert set(circle(graph)) == {"plainbayes.data", "plainbayes.data.cells"}
