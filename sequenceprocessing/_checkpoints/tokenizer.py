"""A checkpoint's tokenizer, set up as transformers would set it up."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from .._extras import require
from .architectures import Architecture
from .config import refuse_options
from .cutting import Tokenizer
from .folder import Folder
from .sentencepiece import read_sentencepiece
from .tokenizer_classes import SET_UPS

OPTIONS = "tokenizer_config.json"
WHOLE = "tokenizer.json"
ADDED = "added_tokens.json"
SPECIAL = "special_tokens_map.json"
VOCABULARIES = ("vocab.txt", "vocab.json", "merges.txt", "spm.model")
_FILES = {"RobertaTokenizer": VOCABULARIES[1:3], "DebertaV2Tokenizer": VOCABULARIES[3:]}
OLDER_FILES = (ADDED, SPECIAL, *VOCABULARIES)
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
_TOKEN_SETTINGS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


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
    unbounded(tokenizer)
    return tokenizer


def load_tokenizer(path: str) -> Tokenizer:
    with _reading(WHOLE) as package:
        return package.Tokenizer.from_file(path)


def unbounded(tokenizer: Tokenizer) -> str:
    """Has it neither pad nor cut, and says on which side it would have cut."""
    side: str = (tokenizer.truncation or {}).get("direction", "right")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return side


def read_tokenizer(
    folder: Folder, within: str, architecture: Architecture, overrides: Mapping[str, Any]
) -> tuple[Tokenizer, dict[str, Any]]:
    """The tokenizer, and the options that go with it."""

    def file(name: str) -> str:
        return posixpath.join(within, name)

    options = {**folder.json(file(SPECIAL), {}), **folder.json(file(OPTIONS), {}), **overrides}
    refuse_options(OPTIONS, options, {"auto_map": None, "fix_mistral_regex": False})
    named = options.get("tokenizer_class") or architecture.config.given.get("tokenizer_class")
    kind = (named or f"{architecture.title}Tokenizer").removesuffix("Fast")
    if file(WHOLE) in folder:
        tokenizer = load_tokenizer(folder.path(file(WHOLE)))
    else:
        tokenizer = _from_vocabulary(folder, within, kind, options)
    added = options.get("added_tokens_decoder")
    if added is None:
        added = {number: token for token, number in folder.json(file(ADDED), {}).items()}
    with _reading(OPTIONS) as package:
        if kind in SET_UPS:
            SET_UPS[kind](package, tokenizer, options)
        _add_tokens(package, tokenizer, added, options)
        tokenizer.encode_special_tokens = bool(options.get("split_special_tokens"))
    if architecture.wraps_texts and not tokenizer.num_special_tokens_to_add(False):
        raise ValueError(f"{WHOLE}: it has no post_processor to add the opening and closing tokens")
    return tokenizer, options


def _add_tokens(
    package: Any, tokenizer: Tokenizer, added: Mapping[Any, Any], options: Mapping[str, Any]
) -> None:
    """Those that the other files name, and the tokenizer does not yet keep whole."""
    more = options.get("extra_special_tokens") or options.get("additional_special_tokens") or []
    named = [options.get(role) for role in ("bos_token", "eos_token", *ROLES)]
    special = [own for own in (*named, *(more.values() if isinstance(more, dict) else more)) if own]
    contents = {own["content"] if isinstance(own, dict) else own for own in special}
    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    for own in [*(added[number] for number in sorted(added, key=int)), *special]:
        given = own if isinstance(own, dict) else {"content": own}
        if given["content"] not in known:
            known.add(given["content"])
            settings = {key: given[key] for key in _TOKEN_SETTINGS if key in given}
            if given["content"] in contents:
                settings = {"normalized": False, **settings, "special": True}
            tokenizer.add_tokens([package.AddedToken(**settings)])


def lower_first(tokenizer: Tokenizer) -> None:
    """Has it put a text in lower case, and strip no more accents than it did."""
    own = tokenizer.normalizer
    if type(own).__name__ == "BertNormalizer":
        own.strip_accents = own.lowercase if own.strip_accents is None else own.strip_accents
        own.lowercase = True
    else:
        forms = require("tokenizers", "pretrained").normalizers
        tokenizer.normalizer = forms.Sequence([forms.Lowercase(), *([] if own is None else [own])])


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
    if kind not in _CLASSES:
        raise ValueError(
            f"it has no {WHOLE}, and we cannot build a {kind} from its older files; "
            "save its tokenizer again with transformers"
        )
    usual = _CLASSES[kind]
    special = special_tokens(None, options, usual)
    names = _FILES.get(kind, VOCABULARIES[:1])
    paths = [folder.path(posixpath.join(within, name)) for name in names]

    with _reading(names[0]) as package:
        if kind == "RobertaTokenizer":
            tokenizer = package.Tokenizer(package.models.BPE.from_file(*paths))
            tokenizer.pre_tokenizer = package.pre_tokenizers.ByteLevel(add_prefix_space=False)
            tokenizer.decoder = package.decoders.ByteLevel()
        elif kind == "DebertaV2Tokenizer":
            tokenizer = read_sentencepiece(package, paths[0])
        else:
            pieces = package.models.WordPiece.from_file(*paths, unk_token=special["unk_token"])
            tokenizer = package.Tokenizer(pieces)
            tokenizer.normalizer = package.normalizers.BertNormalizer()
            tokenizer.pre_tokenizer = package.pre_tokenizers.BertPreTokenizer()
            tokenizer.decoder = package.decoders.WordPiece()
        known = [token for token in special.values() if tokenizer.token_to_id(token) is not None]
        tokenizer.add_special_tokens(known)
        ends = [special["sep_token"], special["cls_token"]]
        if missing := [token for token in ends if tokenizer.token_to_id(token) is None]:
            raise ValueError(f"the token {missing[0]!r} is missing")
        processors = package.processors
        wrap = processors.BertProcessing if usual is _BERT_TOKENS else processors.RobertaProcessing
        tokenizer.post_processor = wrap(*[(end, tokenizer.token_to_id(end)) for end in ends])
    return tokenizer
