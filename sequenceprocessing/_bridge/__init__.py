"""The only code that touches the native module. It keeps alive whatever C points to."""

from .core import (
    UNKNOWN,
    Dims,
    Spec,
    constant,
    fail,
    get_num_threads,
    instruction_set,
    set_num_threads,
)
from .function import Handle, PythonHandle
from .program import (
    PRECISIONS,
    Executable,
    NativeGraph,
    OptimizerState,
    Parameters,
    precision_kernel,
)

__all__ = [
    "PRECISIONS",
    "UNKNOWN",
    "Dims",
    "Executable",
    "Handle",
    "NativeGraph",
    "OptimizerState",
    "Parameters",
    "PythonHandle",
    "Spec",
    "constant",
    "fail",
    "get_num_threads",
    "instruction_set",
    "precision_kernel",
    "set_num_threads",
]
