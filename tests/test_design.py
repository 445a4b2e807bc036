"""The public names are a promise, and each layer uses only those below it."""

import ast
import inspect
import re

from support import ROOT

import sequenceprocessing as sp
from sequenceprocessing import _native

PYTHON_LAYERS = [
    "_version",
    "_native",
    "_checks",
    "_bridge",
    "_sizes",
    "_node",
    "_functions",
    "rewrite",
    "_listing",
    "_lowering",
    "_program",
    "_graph",
    "_optimizers",
    "init",
    "layers",
    "_container",
    "_checkpoint",
    "_corpus",
    "metrics",
    "_models",
    "_demo",
    "_cli",
    "__main__",
]
C_LAYERS = ["Tensor", "Kernels", "Graph", "Functions"]


def arguments(function):
    found = inspect.signature(function).parameters.values()
    return str(
        inspect.Signature([p.replace(annotation=p.empty) for p in found if p.name != "self"])
    )


def public_surface():
    """Each public name with its arguments. A method stands with the first class that shows it."""
    seen = set()
    for module in (sp, sp.init, sp.layers, sp.metrics, sp.rewrite):
        for name in sorted(module.__all__):
            value, path = (
                getattr(module, name),
                module.__name__.replace("sequenceprocessing", "sp") + "." + name,
            )
            maker = value.__init__ if inspect.isclass(value) else value
            yield path + (
                arguments(maker)
                if inspect.isfunction(maker)
                else str(getattr(value, "_fields", ""))
            )
            for member, own in inspect.getmembers(value) if inspect.isclass(value) else ():
                function = own.fget if isinstance(own, property) else getattr(own, "__func__", own)
                ours = inspect.isfunction(function) and function.__module__.startswith(
                    "sequenceprocessing"
                )
                if (
                    ours
                    and (member == "__call__" or not member.startswith("_"))
                    and function not in seen
                ):
                    seen.add(function)
                    yield f"{path}.{member}" + (
                        "" if isinstance(own, property) else arguments(function)
                    )


def test_public_python_names():
    assert (
        list(public_surface())
        == (ROOT / "tests" / "public_python.txt").read_text("utf-8").splitlines()
    )
    assert {name for name in vars(sp) if not name.startswith("_")} <= set(sp.__all__)


def test_public_c_names():
    functions = sorted(
        name for name in dir(_native.lib) if name.islower() and not name.startswith("python_")
    )
    assert functions == (ROOT / "tests" / "public_c.txt").read_text("utf-8").split()


def test_python_layers():
    package = ROOT / "sequenceprocessing"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        parts = path.relative_to(package).with_suffix("").parts
        text = path.read_text("utf-8")
        assert parts[0] == "_bridge" or not re.search(
            r"\bffi\b|import _native|\._native import", text
        ), path
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                for used in (
                    [node.module.split(".")[0]]
                    if node.module
                    else [alias.name for alias in node.names]
                ):
                    assert PYTHON_LAYERS.index(used) <= PYTHON_LAYERS.index(parts[0]), (path, used)


def test_c_layers_and_manners():
    for path in (ROOT / "csrc").glob("*/*"):
        text = path.read_text("utf-8")
        for used in re.findall(r'#include "\.\./(\w+)/', text):
            assert C_LAYERS.index(used) <= C_LAYERS.index(path.parent.name), (path, used)
        assert not re.search(r"\b(f?printf|puts|exit|abort|assert)\(", text), path
