"""A checkpoint's tokenizer, set up as transformers would set it up."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice
from .._extras import require
from .architectures import Architecture
from .config import refuse_options
from .folder import Folder
from .sentencepiece import read_sentencepiece

Tokenizer = Any  # of the tokenizers package

OPTIONS = "tokenizer_config.json"
WHOLE = "tokenizer.json"
AS_SAVED = ("PreTrainedTokenizerFast", "TokenizersBackend")  # these take tokenizer.json as it is
ROLES = ("cls_token", "sep_token", "unk_token", "pad_token", "mask_token")

_BERT_TOKENS = dict(zip(ROLES, ("[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]")))
_ROBERTA_TOKENS = dict(zip(ROLES, ("<s>", "</s>", "<unk>", "<pad>", "<mask>")))
# The classes that we can build from a bare vocabulary, and their special tokens.
_CLASSES = {
    "BertTokenizer": _BERT_TOKENS,
    "DistilBertTokenizer": _BERT_TOKENS,
    "DebertaV2Tokenizer": _BERT_TOKENS,
    "ElectraTokenizer": _BERT_TOKENS,
    "MPNetTokenizer": {**_ROBERTA_TOKENS, "unk_token": "[UNK]"},
    "RobertaTokenizer": _ROBERTA_TOKENS,
}
_FILES = {"RobertaTokenizer": ("vocab.json", "merges.txt"), "DebertaV2Tokenizer": ("spm.model",)}
_NORMALIZER_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


class Template(NamedTuple):
    """The special tokens before, between and after the texts of a sequence, and all their types."""

    special: list[list[int]]
    special_types: list[list[int]]
    text_types: list[int]

    @classmethod
    def of(cls, tokenizer: Tokenizer, *samples: str) -> Template:
        """As the tokenizer wraps so many texts."""
        runs = range(len(samples) + 1)
        template = cls([[] for _ in runs], [[] for _ in runs], [])
        found = tokenizer.encode(*samples)
        for token, kind, text in zip(found.ids, found.type_ids, found.sequence_ids):
            if text is None:
                template.special[len(template.text_types)].append(token)
                template.special_types[len(template.text_types)].append(kind)
            elif text == len(template.text_types):
                template.text_types.append(kind)
        if len(template.text_types) != len(samples):
            raise ValueError(f"the tokenizer gives no token for {samples[0]!r}")
        return template

    @property
    def size(self) -> int:
        return sum(map(len, self.special))

    def filled(self, *texts: list[int]) -> tuple[list[int], list[int]]:
        """The ids of a whole sequence, and their types."""
        ids = list(self.special[0])
        types = list(self.special_types[0])
        for place, text in enumerate(texts, 1):
            ids += text + self.special[place]
            types += [self.text_types[place - 1]] * len(text) + self.special_types[place]
        return ids, types


@contextlib.contextmanager
def _reading(name: str) -> Iterator[Any]:
    """The tokenizers package, whose errors are all plain Exceptions."""
    package = require("tokenizers", "pretrained")
    try:
        yield package
    except Exception as error:
        raise ValueError(f"{name}: {error}") from None


def parse_tokenizer(text: str) -> Tokenizer:
    with _reading("the tokenizer") as package:
        tokenizer = package.Tokenizer.from_str(text)
    tokenizer.no_truncation()
    return tokenizer


def read_tokenizer(
    folder: Folder, within: str, architecture: Architecture, lowers: bool
) -> tuple[Tokenizer, dict[str, Any]]:
    """The tokenizer, which neither pads nor cuts, and the options that go with it."""

    def file(name: str) -> str:
        return posixpath.join(within, name)

    options = {**folder.json(file("special_tokens_map.json"), {}), **folder.json(file(OPTIONS), {})}
    refuse_options(OPTIONS, options, {"auto_map": None})
    named = options.get("tokenizer_class") or architecture.config.given.get("tokenizer_class")
    kind = named or f"{architecture.title}Tokenizer"
    if file(WHOLE) in folder:
        path = folder.path(file(WHOLE))
        with _reading(WHOLE) as package:
            tokenizer = package.Tokenizer.from_file(path)
    else:
        tokenizer = _from_vocabulary(folder, within, kind.removesuffix("Fast"), options)
    if kind not in AS_SAVED:
        _apply_options(tokenizer, options)
    if lowers:
        normalizers = require("tokenizers", "pretrained").normalizers
        own = [] if tokenizer.normalizer is None else [tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if architecture.wraps_texts and not tokenizer.num_special_tokens_to_add(False):
        raise ValueError(f"{WHOLE}: it has no post_processor to add the opening and closing tokens")
    return tokenizer, options


def _apply_options(tokenizer: Tokenizer, options: Mapping[str, Any]) -> None:
    """Where the two files differ, tokenizer_config.json holds."""
    if type(tokenizer.normalizer).__name__ == "BertNormalizer":
        for option, attribute in _NORMALIZER_OPTIONS.items():
            if option in options:
                setattr(tokenizer.normalizer, attribute, options[option])
    if is_byte_level(tokenizer) and "add_prefix_space" in options:
        tokenizer.pre_tokenizer.add_prefix_space = bool(options["add_prefix_space"])


def is_byte_level(tokenizer: Tokenizer) -> bool:
    """Whether a word's first piece holds the space before it, as RoBERTa's does."""
    return type(tokenizer.pre_tokenizer).__name__ == "ByteLevel"


def special_tokens(
    tokenizer: Tokenizer | None, options: Mapping[str, Any], usual: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Each role's token: the one that the options name, or the usual one."""
    found = {}
    for role in ROLES:
        own = options.get(role)
        own = own["content"] if isinstance(own, dict) else own
        for token in (own, (usual or _BERT_TOKENS)[role], _ROBERTA_TOKENS[role]):
            if token and (tokenizer is None or tokenizer.token_to_id(token) is not None):
                found[role] = token
                break
    return found


def _from_vocabulary(
    folder: Folder, within: str, kind: str, options: Mapping[str, Any]
) -> Tokenizer:
    usual = _CLASSES[as_choice(kind, f"it has no {WHOLE}, so its tokenizer_class", _CLASSES)]
    special = special_tokens(None, options, usual)
    names = _FILES.get(kind, ("vocab.txt",))
    paths = [folder.path(posixpath.join(within, name)) for name in names]
    older = folder.json(posixpath.join(within, "added_tokens.json"), {})
    added = {number: {"content": token} for token, number in older.items()}
    added |= {int(number): own for number, own in options.get("added_tokens_decoder", {}).items()}

    with _reading(names[0]) as package:
        if kind == "RobertaTokenizer":
            tokenizer = package.Tokenizer(package.models.BPE.from_file(*paths))
            tokenizer.pre_tokenizer = package.pre_tokenizers.ByteLevel(add_prefix_space=False)
            tokenizer.decoder = package.decoders.ByteLevel()
        elif kind == "DebertaV2Tokenizer":
            tokenizer = read_sentencepiece(package, paths[0], options)
        else:
            pieces = package.models.WordPiece.from_file(*paths, unk_token=special["unk_token"])
            tokenizer = package.Tokenizer(pieces)
            tokenizer.normalizer = package.normalizers.BertNormalizer()
            tokenizer.pre_tokenizer = package.pre_tokenizers.BertPreTokenizer()
            tokenizer.decoder = package.decoders.WordPiece()
        known = [token for token in special.values() if tokenizer.token_to_id(token) is not None]
        tokenizer.add_special_tokens(known)
        for _, own in sorted(added.items()):
            if own["content"] not in known:
                settings = {key: value for key, value in own.items() if key != "__type"}
                tokenizer.add_tokens([package.AddedToken(**settings)])
        ends = [special["sep_token"], special["cls_token"]]
        if missing := [token for token in ends if tokenizer.token_to_id(token) is None]:
            raise ValueError(f"the token {missing[0]!r} is missing")
        processors = package.processors
        wrap = processors.BertProcessing if usual is _BERT_TOKENS else processors.RobertaProcessing
        tokenizer.post_processor = wrap(*[(end, tokenizer.token_to_id(end)) for end in ends])
    return tokenizer
