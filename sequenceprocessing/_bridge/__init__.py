"""The only code that touches the native module. It keeps alive whatever C points to."""

from .core import UNKNOWN, Dims, Spec, constant, get_num_threads, instruction_set, set_num_threads
from .function import Handle, PythonHandle
from .program import Executable, NativeGraph, OptimizerState, Parameters

__all__ = [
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
    "get_num_threads",
    "instruction_set",
    "set_num_threads",
]
