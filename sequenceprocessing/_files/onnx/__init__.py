"""Export to ONNX: a small translator for each function, over a writer of ONNX's operators."""

from . import attention, cells, crf, losses, neural, sequences, structure  # noqa: F401 (they fill the table)
from .export import translate, write_program
from .packing import Packing
from .writer import Value, Writer, ints, where

__all__ = ["Packing", "Value", "Writer", "ints", "translate", "where", "write_program"]
