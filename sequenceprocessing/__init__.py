"""Differentiable tensor functions in C, joined into graphs from Python.

import sequenceprocessing as sp

g = sp.Graph()
x = g.input("x", shape=("tokens", 3))
y = sp.Softmax()(x @ g.parameter("w", sp.init.xavier_uniform((3, 2))))
value, grads = g.compile(y).value_and_grad({"x": [[1, 2, 3]]})
"""

import importlib as _importlib
import typing as _typing

from . import init, rewrite
from ._bridge import get_num_threads, instruction_set, set_num_threads
from ._bridge.core import DivergenceError
from ._feedback import TruncationWarning
from ._functions.base import AppendBias, Function
from ._functions.elementwise.activations import (
    DELU,
    ELU,
    GELU,
    Dropout,
    Logarithm,
    Mish,
    Negation,
    Power,
    ReLU,
    Sigmoid,
    SiLU,
    Softplus,
    Tanh,
    TanhShrink,
)
from ._functions.elementwise.approx import Approx
from ._functions.elementwise.arithmetic import Add, Divide, Multiply, Subtract
from ._functions.elementwise.chain import Chain
from ._functions.neural.attention import Attention
from ._functions.neural.convolution import Conv2D, Subsampling2D
from ._functions.neural.losses import (
    CrossEntropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    ctc_loss,
    mse_loss,
)
from ._functions.neural.matmul import Matmul
from ._functions.neural.normalisation import LayerNorm, RMSNorm, normalize
from ._functions.neural.softmax import LogSoftmax, MaskedSoftmax, Softmax
from ._functions.operators.promotion import where
from ._functions.sequence.pooling import Pooling
from ._functions.sequence.positions import Positions, Rotary, Sinusoidal
from ._functions.sequence.recurrent import Recurrent
from ._functions.starlang import (
    AdditionByConstant,
    Inverse,
    Mask,
    Mean,
    MultiplyByConstant,
    RemoveBias,
    SquareRoot,
    Switch,
    Transpose,
    Variance,
)
from ._functions.structure.join import Join, Reduce, ReduceJoin, reduce_join
from ._functions.structure.rearrange import Concat, Split, stop_gradient, take
from ._ir.node import Node
from ._optimizers.optimizers import SGD, Adam, AdamW, Optimizer
from ._runtime.graph import Graph
from ._runtime.program import Program
from ._runtime.scan import scan
from ._runtime.state import State
from ._version import __version__

# The layers above graphs load when first used, which halves the time of `import`.
_LAZY = {
    **dict.fromkeys(("load_checkpoint", "save_checkpoint"), "_files.checkpoint"),
    **dict.fromkeys(("Corpus", "CorpusError", "Pair", "Sentence"), "_text.sentences"),
    "read_corpus": "_text.reading",
    "Chunk": "_text.chunks",
    "Entity": "_text.splitting",
    **dict.fromkeys(("Classifier", "Embedder", "Regressor", "Reranker", "Tagger"), "_models"),
    **dict.fromkeys(("distil", "suggest"), "_models"),
    "distributed": "distributed",
    "layers": "layers",
    "metrics": "metrics",
    "server": "server",
}

if _typing.TYPE_CHECKING:
    from . import distributed, layers, metrics, server
    from ._files.checkpoint import load_checkpoint, save_checkpoint
    from ._models import Classifier, Embedder, Regressor, Reranker, Tagger, distil, suggest
    from ._text.chunks import Chunk
    from ._text.reading import read_corpus
    from ._text.sentences import Corpus, CorpusError, Pair, Sentence
    from ._text.splitting import Entity
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _importlib.import_module(f".{_LAZY[name]}", __name__)
        globals()[name] = module if _LAZY[name] == name else getattr(module, name)
        return globals()[name]

    def __dir__() -> "list[str]":
        return sorted({*globals(), *_LAZY})


__all__ = [
    "DELU",
    "ELU",
    "GELU",
    "SGD",
    "Adam",
    "AdamW",
    "Add",
    "AdditionByConstant",
    "AppendBias",
    "Approx",
    "Attention",
    "Chain",
    "Chunk",
    "Classifier",
    "Concat",
    "Conv2D",
    "Corpus",
    "CorpusError",
    "CrossEntropy",
    "DivergenceError",
    "Divide",
    "Dropout",
    "Embedder",
    "Entity",
    "Function",
    "Graph",
    "Inverse",
    "Join",
    "LayerNorm",
    "LogSoftmax",
    "Logarithm",
    "Mask",
    "MaskedSoftmax",
    "Matmul",
    "Mean",
    "Mish",
    "Multiply",
    "MultiplyByConstant",
    "Negation",
    "Node",
    "Optimizer",
    "Pair",
    "Pooling",
    "Positions",
    "Power",
    "Program",
    "RMSNorm",
    "ReLU",
    "Recurrent",
    "Reduce",
    "ReduceJoin",
    "Regressor",
    "RemoveBias",
    "Reranker",
    "Rotary",
    "Sentence",
    "SiLU",
    "Sigmoid",
    "Sinusoidal",
    "Softmax",
    "Softplus",
    "Split",
    "SquareRoot",
    "State",
    "Subsampling2D",
    "Subtract",
    "Switch",
    "Tagger",
    "Tanh",
    "TanhShrink",
    "Transpose",
    "TruncationWarning",
    "Variance",
    "__version__",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "ctc_loss",
    "distil",
    "distributed",
    "get_num_threads",
    "init",
    "instruction_set",
    "layers",
    "load_checkpoint",
    "metrics",
    "mse_loss",
    "normalize",
    "read_corpus",
    "reduce_join",
    "rewrite",
    "save_checkpoint",
    "scan",
    "server",
    "set_num_threads",
    "stop_gradient",
    "suggest",
    "take",
    "where",
]
