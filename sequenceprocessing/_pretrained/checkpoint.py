"""A checkpoint: what it says about its model, and its tensors."""

from __future__ import annotations

import contextlib
import os
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_instance, as_integer
from .._runtime.weights import Deferred
from .config import Config
from .hub import locate
from .modules import Modules, Usage
from .readout import Readout
from .tokenizer import Tokenizer, parse_tokenizer, read_tokenizer, special_tokens
from .weights import read_weights

LEAST_LIMIT = 6  # the special tokens of a pair, and one more for each text


class Description(NamedTuple):
    """All of a model but its tensors."""

    config: Config
    tokenizer: Tokenizer
    special: Mapping[str, str]  # its tokens, by their roles in transformers
    limit: int  # of the tokens in a sequence
    cut_side: str  # where a longer one loses tokens
    readout: Readout | None  # None leaves a vector for each word
    usage: Usage

    def to_json(self) -> dict[str, Any]:
        return {
            **self._asdict(),
            "config": self.config.given,
            "tokenizer": self.tokenizer.to_str(),
            "readout": None if self.readout is None else self.readout.to_json(),
            "usage": self.usage._asdict(),
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Description:
        config = Config(fields["config"])
        readout = fields["readout"]
        return cls(
            config=config,
            tokenizer=parse_tokenizer(fields["tokenizer"]),
            special=as_instance(fields["special"], "special", dict),
            limit=as_integer(fields["limit"], "limit", LEAST_LIMIT, config.longest),
            cut_side=as_choice(fields["cut_side"], "cut_side", ("left", "right")),
            readout=None if readout is None else Readout.from_json(readout),
            usage=Usage.checked(**fields["usage"]),
        )


def as_name(value: Any, label: str) -> str:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(name, str):
        raise TypeError(f"{label}: expected a repository's name or a folder, got {value!r}")
    return name


@contextlib.contextmanager
def read_checkpoint(
    name: str, revision: str | None
) -> Iterator[tuple[Description, dict[str, Deferred]]]:
    """Opens a folder or a repository. Whatever the block finds wrong names the checkpoint."""
    if revision is not None:
        as_instance(revision, "revision", str)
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
    config = Config(folder.json(posixpath.join(within, "config.json")))
    tokenizer, options = read_tokenizer(folder, within, config, modules.lowers)
    stated = modules.limit or options.get("model_max_length") or options.get("max_len")
    limit = int(min(stated or config.longest, config.longest))
    side = options.get("truncation_side", "right")
    description = Description(
        config=config,
        tokenizer=tokenizer,
        special=special_tokens(tokenizer, options),
        limit=as_integer(limit, "the length limit", LEAST_LIMIT),
        cut_side=as_choice(side, "truncation_side", ("left", "right")),
        readout=modules.readout,
        usage=modules.usage,
    )
    tensors = read_weights(folder, within, config.family.prefix) | modules.tensors
    folder.finish()
    return description, tensors
