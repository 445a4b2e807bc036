"""A checkpoint: what it says about its model, and its tensors."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_instance, as_integer
from .._runtime.weights import Deferred
from .architectures import Architecture, architecture_of
from .architectures.readout import Readout
from .hub import locate
from .modules import Modules, Usage
from .tokenizer import Tokenizer, parse_tokenizer, read_tokenizer, special_tokens
from .weights import read_weights

LEAST_LIMIT = 6  # the special tokens of a pair, and one more for each text


class Description(NamedTuple):
    """All of a model but its tensors."""

    architecture: Architecture
    tokenizer: Tokenizer
    special: Mapping[str, str]  # its tokens, by their roles in transformers
    limit: int  # of the tokens in a sequence
    cut_side: str  # where a longer one loses tokens
    readout: Readout
    usage: Usage

    def to_json(self) -> dict[str, Any]:
        return {
            "config": self.architecture.config.given,
            "special": self.special,
            "limit": self.limit,
            "cut_side": self.cut_side,
            "tokenizer": self.tokenizer.to_str(),
            "readout": self.readout.to_json(),
            "usage": self.usage._asdict(),
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Description:
        architecture = architecture_of(fields["config"])
        return cls(
            architecture=architecture,
            tokenizer=parse_tokenizer(fields["tokenizer"]),
            special=as_instance(fields["special"], "special", dict),
            limit=as_integer(fields["limit"], "limit", LEAST_LIMIT, architecture.longest),
            cut_side=as_choice(fields["cut_side"], "cut_side", ("left", "right")),
            readout=Readout.from_json(fields["readout"]),
            usage=Usage.checked(**fields["usage"]),
        )


@contextlib.contextmanager
def read_checkpoint(
    name: str, revision: str | None
) -> Iterator[tuple[Description, dict[str, Deferred]]]:
    """Opens a folder or a repository. Whatever the block finds wrong names the checkpoint."""
    try:
        try:
            opened = _read(name, revision)
        except KeyError as error:
            raise ValueError(f"the entry {error} is missing from one of its files") from None
        except (TypeError, AttributeError) as error:
            raise ValueError(error) from None
        yield opened
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _read(name: str, revision: str | None) -> tuple[Description, dict[str, Deferred]]:
    """The weights come last, so that what we refuse is refused before they are downloaded."""
    folder = locate(name, revision)
    modules = Modules(folder)
    within = modules.encoder_path
    architecture = architecture_of(folder.json(posixpath.join(within, "config.json")))
    tokenizer, options = read_tokenizer(folder, within, architecture, modules.lowers)
    stated = modules.limit or options.get("model_max_length") or options.get("max_len")
    limit = int(min(stated or architecture.longest, architecture.longest))
    side = options.get("truncation_side", "right")
    description = Description(
        architecture=architecture,
        tokenizer=tokenizer,
        special=special_tokens(tokenizer, options),
        limit=as_integer(limit, "the length limit", LEAST_LIMIT),
        cut_side=as_choice(side, "truncation_side", ("left", "right")),
        readout=modules.readout,
        usage=modules.usage,
    )
    tensors = read_weights(folder, within, architecture.prefix) | modules.tensors
    folder.finish()
    return description, tensors
