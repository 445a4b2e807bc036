"""The public names are a promise, and each layer uses only those below it."""

import ast
import inspect
import re
from collections import defaultdict

from support import ROOT

import sequenceprocessing as sp
from sequenceprocessing import _native

BASE = "_version _extras _feedback"
ENGINE = "_native _bridge _ir _functions rewrite _runtime init layers _optimizers _files"
TEXT = "_text metrics _pretrained _models distributed _cli __main__"
PYTHON_LAYERS = [*BASE.split(), *ENGINE.split(), *TEXT.split()]
C_LAYERS = ["Tensor", "Kernels", "Gemm", "Graph", "Runtime", "Functions", "Files"]


def arguments(function):
    found = inspect.signature(function).parameters.values()
    return str(
        inspect.Signature([p.replace(annotation=p.empty) for p in found if p.name != "self"])
    )


def public_surface():
    """Each public name with its arguments. A method stands with the first class that shows it."""
    seen = set()
    for module in (sp, sp.init, sp.layers, sp.metrics, sp.rewrite, sp.distributed):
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
        assert parts[0] in PYTHON_LAYERS, path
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
                    is_below = PYTHON_LAYERS.index(used) <= PYTHON_LAYERS.index(parts[0])
                    assert is_below or (parts, used) == (("_runtime", "program"), "_files"), path


def test_private_attributes_stay_in_their_package():
    """`x._name` must be defined in the part of the package that reads it."""
    package = ROOT / "sequenceprocessing"
    defined, read = defaultdict(set), []
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef):
                defined[part].add(node.name)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                defined[part].add(getattr(node, "id", None) or getattr(node, "attr", None))
            elif isinstance(node, ast.Attribute) and re.match(r"_[a-z]", node.attr):
                own = ast.unparse(node.value) in ("self", "cls", "super()")
                read += [] if own else [(path, part, node.attr)]
    of_named_tuples = {"_asdict", "_fields", "_replace", "_field_defaults"}
    assert not [use for use in read if use[2] not in defined[use[1]] | of_named_tuples]


def test_c_layers_and_manners():
    source = ROOT / "csrc"
    for path in (path for path in source.glob("*/**/*") if path.is_file()):
        text, layer = path.read_text("utf-8"), path.relative_to(source).parts[0]
        for used in set(re.findall(r'#include "(?:\.\./)*(\w+)/', text)):
            if not (path.parent / used).is_dir():
                assert C_LAYERS.index(used) <= C_LAYERS.index(layer), (path, used)
        assert not re.search(r"\b(f?printf|puts|exit|abort|assert)\(", text), path
