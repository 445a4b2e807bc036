"""A checkpoint: what it says about its model, and its tensors."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_flag, as_instance, as_integer
from .._runtime.weights import Deferred
from .architectures import Architecture, architecture_of
from .architectures.readout import Readout
from .config import CONFIG
from .cutting import Tokenizer
from .hub import locate
from .modules import Modules, Usage
from .static import read_static
from .tokenizer import lower_first, parse_tokenizer, read_tokenizer, special_tokens, unbounded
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
    types_pairs: bool  # the second text of a pair has its own token type

    def to_json(self) -> dict[str, Any]:
        return {
            "config": self.architecture.config.given,
            "special": self.special,
            "limit": self.limit,
            "cut_side": self.cut_side,
            "tokenizer": self.tokenizer.to_str(),
            "readout": self.readout.to_json(),
            "usage": self.usage._asdict(),
            "types_pairs": self.types_pairs,
            "splits_special": self.tokenizer.encode_special_tokens,  # its JSON leaves this out
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Description:
        architecture = architecture_of(fields["config"])
        tokenizer = parse_tokenizer(fields["tokenizer"])
        splits = fields.get("splits_special", False)
        tokenizer.encode_special_tokens = as_flag(splits, "splits_special")
        return cls(
            architecture=architecture,
            tokenizer=tokenizer,
            special=as_instance(fields["special"], "special", dict),
            limit=as_integer(fields["limit"], "limit", LEAST_LIMIT, architecture.longest),
            cut_side=as_choice(fields["cut_side"], "cut_side", ("left", "right")),
            readout=Readout.from_json(fields["readout"]),
            usage=Usage.checked(**fields["usage"]),
            types_pairs=as_flag(fields.get("types_pairs", architecture.types_pairs), "types_pairs"),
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
    architecture: Architecture
    if modules.is_static:
        architecture, tokenizer, tensors = read_static(folder, within)
        options: dict[str, Any] = {}
    else:
        given = folder.json(posixpath.join(within, CONFIG))
        architecture = architecture_of({**given, **modules.config})
        tokenizer, options = read_tokenizer(folder, within, architecture, modules.tokenizer)
        tensors = read_weights(folder, within, architecture.prefix)
    if modules.lowers:
        lower_first(tokenizer)
    stated = options.get("model_max_length") or options.get("max_len")
    limit = int(min(stated or architecture.longest, architecture.longest))
    side = options.get("truncation_side", unbounded(tokenizer))
    inputs = options.get("model_input_names", ["token_type_ids"])
    description = Description(
        architecture=architecture,
        tokenizer=tokenizer,
        special=special_tokens(tokenizer, options),
        limit=as_integer(limit, "the length limit", LEAST_LIMIT),
        cut_side=as_choice(side, "truncation_side", ("left", "right")),
        readout=modules.readout,
        usage=modules.usage,
        types_pairs=architecture.types_pairs and "token_type_ids" in inputs,
    )
    folder.finish()
    return description, tensors | modules.tensors
