"""The public names are a promise, and each layer uses only those below it."""

import ast
import inspect
import re
from collections import defaultdict

import pytest
from support import ROOT

import sequenceprocessing as sp
from sequenceprocessing import _native
from sequenceprocessing._checkpoints import architectures

pytestmark = pytest.mark.source
BASE = "_version _platform _extras _feedback"
ENGINE = "_native _bridge _ir _functions rewrite _runtime init layers _optimizers _files"
TEXT = "_text metrics _checkpoints _models distributed server _cli __main__"
PYTHON_LAYERS = [*BASE.split(), *ENGINE.split(), *TEXT.split()]
UPWARD = ("_runtime", "program", "_files")  # the one exception: a program saves itself
MODEL_LAYERS = {
    **{"settings": 0, "data": 1, "network": 2, "scratch": 3, "pretrained": 3},
    **{"training": 3, "tasks": 4, "teaching": 5, "api": 6},
}
PACKAGE = ROOT / "sequenceprocessing"
C_LAYERS = ["Platform", "Tensor", "Kernels", "Gemm", "Graph", "Runtime", "Functions", "Files"]


def arguments(function):
    found = inspect.signature(function).parameters.values()
    return str(
        inspect.Signature([p.replace(annotation=p.empty) for p in found if p.name != "self"])
    )


def public_surface():
    """Each public name with its arguments. A method stands with the first class that shows it."""
    seen = set()
    for module in (sp, sp.init, sp.layers, sp.metrics, sp.rewrite, sp.distributed, sp.server):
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


def imports_of(path):
    """The modules of the package that a file imports, each as the parts of its name."""
    folder = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            start = [*folder[: len(folder) + 1 - node.level], *filter(None, [node.module])]
            for alias in node.names:
                yield ".".join([*start, alias.name]).split(".")


def test_python_layers():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        text = path.read_text("utf-8")
        assert parts[0] == "_bridge" or not re.search(
            r"\bffi\b|import _native|\._native import", text
        ), path
        assert "import_module" not in text or parts[-1] in ("__init__", "_extras"), path
        for used, *_ in imports_of(path):
            is_below = PYTHON_LAYERS.index(used) <= PYTHON_LAYERS.index(parts[0])
            assert is_below or (*parts, used) == UPWARD, (path, used)


def test_model_layers():
    models = PACKAGE / "_models"
    for path in set(models.rglob("*.py")) - {models / "__init__.py"}:
        own = path.relative_to(models).with_suffix("").parts[0]
        for used in {name[1] for name in imports_of(path) if name[0] == "_models"} - {own}:
            assert MODEL_LAYERS[used] < MODEL_LAYERS[own], (path, used)


def test_nothing_switches_on_the_name_of_a_task_or_an_architecture():
    names = {"tagger", "classifier", "embedder", "reranker", *architectures.BY_MODEL_TYPE}
    for path in [*PACKAGE.glob("_models/**/*.py"), *PACKAGE.glob("_checkpoints/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Compare):
                assert names.isdisjoint(getattr(own, "value", 0) for own in ast.walk(node)), path


def test_private_attributes_stay_in_their_package():
    """`x._name` must be defined in the part of the package that reads it."""
    defined, read = defaultdict(set), []
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0]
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


def test_only_the_platform_layers_know_the_system():
    in_python = r"\bsys\.platform|\bos\.name\b|import (platform|fcntl|resource|msvcrt|pwd)\b"
    in_python += (
        r"|\bos\.(p(read|write)|fch|fork|register_at|get\w*id|sched_)|\bsignal\.SIG(TERM|BREAK)"
    )
    for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("_platform/*")):
        assert not re.search(in_python, path.read_text("utf-8")), path
    in_c = r"_WIN32|__linux__|__APPLE__|_SOURCE\b|<(sys/\w+|unistd|pthread|sched|fcntl|windows)\.h>"
    for path in [*ROOT.glob("csrc/**/*.*"), *PACKAGE.glob("_bridge/*.c")]:
        assert path.parent.name == "Platform" or not re.search(in_c, path.read_text("utf-8")), path


def test_both_systems_define_the_same_names():
    def names(module):
        text = (PACKAGE / "_platform" / module).read_text("utf-8")
        return re.findall(r"^def [a-z].*:$|^[A-Z][A-Z_]+ =", text, re.MULTILINE)

    assert names("posix.py") == names("windows.py") != []
