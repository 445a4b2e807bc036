"""The tests of numbers again, on each other instruction set that this CPU has."""

import re
from concurrent.futures import ThreadPoolExecutor

from support import ROOT, python

import sequenceprocessing as sp

FOLDERS = [ROOT / "tests" / name for name in ("functions", "layers", "optimizers")]


def offered():
    """As the library lists them when it refuses another, so one that crashes is not left out."""
    result = python("-c", "import sequenceprocessing", check=False, SEQUENCEPROCESSING_ISA="none")
    (choices,) = re.findall(r"SEQUENCEPROCESSING_ISA: expected (.*) on this CPU", result.stderr)
    return re.split(", | or ", choices)


def rerun(isa):
    ask = "import sequenceprocessing as sp; print(sp.instruction_set())"
    assert python("-c", ask, SEQUENCEPROCESSING_ISA=isa).stdout.strip() == isa
    options = ["-q", "-x", "-p", "no:cacheprovider", "-m", "not heavy", "-k", "not threads"]
    python(
        *["-m", "pytest", *options, *FOLDERS],
        SEQUENCEPROCESSING_ISA=isa,
        SEQUENCEPROCESSING_NUM_THREADS="1",
        OMP_NUM_THREADS="1",
    )


def test_other_instruction_sets():
    others = offered()
    others.remove(sp.instruction_set())
    with ThreadPoolExecutor(sp.get_num_threads()) as pool:
        list(pool.map(rerun, others))
