"""Most tokenizer classes of transformers keep a file's vocabulary, and set up the rest anew."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .cutting import Template, Tokenizer

# Each option, with its name in a BertNormalizer and its default.
_NORMALIZER_OPTIONS = {
    "do_lower_case": ("lowercase", True),
    "strip_accents": ("strip_accents", None),
    "tokenize_chinese_chars": ("handle_chinese_chars", True),
}


def _byte_level(tokenizer: Tokenizer) -> Any:
    """The step by which a word's first token holds the space before it, as RoBERTa's does."""
    own = tokenizer.pre_tokenizer
    return own if type(own).__name__ == "ByteLevel" else None


def lacks_prefix_space(tokenizer: Tokenizer) -> bool:
    """Whether a word that it is given alone gets other tokens than it would after a space."""
    own = tokenizer.pre_tokenizer
    chain = own if type(own).__name__ == "Sequence" else [own]
    return any(type(step).__name__ == "ByteLevel" and not step.add_prefix_space for step in chain)


def set_prefix_space(tokenizer: Tokenizer, wanted: bool) -> None:
    if step := _byte_level(tokenizer):
        step.add_prefix_space = wanted


def _as_bert(package: Any, tokenizer: Tokenizer, options: Mapping[str, Any]) -> None:
    if type(tokenizer.model).__name__ == "WordPiece":
        settings = {
            own: options.get(key, usual) for key, (own, usual) in _NORMALIZER_OPTIONS.items()
        }
        tokenizer.normalizer = package.normalizers.BertNormalizer(**settings)


def _as_byte_level(package: Any, tokenizer: Tokenizer, options: Mapping[str, Any]) -> None:
    set_prefix_space(tokenizer, bool(options.get("add_prefix_space")))


def _as_xlm_roberta(package: Any, tokenizer: Tokenizer, options: Mapping[str, Any]) -> None:
    steps = package.pre_tokenizers
    scheme = "always" if options.get("add_prefix_space", True) else "never"
    tokenizer.normalizer = _sentencepiece_normalizer(tokenizer)
    metaspace = steps.Metaspace(prepend_scheme=scheme)
    tokenizer.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), metaspace])


def _as_deberta(package: Any, tokenizer: Tokenizer, options: Mapping[str, Any]) -> None:
    forms = package.normalizers
    steps = package.pre_tokenizers
    strip = forms.Strip(left=False, right=True)
    if own := _sentencepiece_normalizer(tokenizer):
        chain = [own, strip, forms.Replace(package.Regex(" {2,}"), " ")]
    else:
        chain = [forms.Replace(package.Regex(r"\s{2,}|[\n\r\t]"), " "), forms.NFC(), strip]
    lower = [forms.Lowercase()] if options.get("do_lower_case") else []
    tokenizer.normalizer = forms.Sequence([*lower, *chain])
    scheme = "always" if options.get("add_prefix_space", True) else "first"
    apart = [steps.Punctuation("isolated")] if options.get("split_by_punct") else []
    tokenizer.pre_tokenizer = steps.Sequence([*apart, steps.Metaspace(prepend_scheme=scheme)])


def _sentencepiece_normalizer(tokenizer: Tokenizer) -> Any:
    own = tokenizer.normalizer
    chain = own if type(own).__name__ == "Sequence" else [own]
    return next((step for step in chain if type(step).__name__ == "Precompiled"), None)


SET_UPS = {
    **{f"{own}Tokenizer": _as_bert for own in ("Bert", "DistilBert", "Electra", "MPNet")},
    **dict.fromkeys(("RobertaTokenizer", "GPT2Tokenizer", "BartTokenizer"), _as_byte_level),
    **dict.fromkeys(("XLMRobertaTokenizer", "CamembertTokenizer"), _as_xlm_roberta),
    "DebertaV2Tokenizer": _as_deberta,
}


def class_options(tokenizer: Tokenizer, special: Mapping[str, str]) -> dict[str, Any]:
    """A class of transformers, and its options, that would set up this very tokenizer.

    BERT's is named where it can be, since transformers.js gives token types only for that.
    """
    own = tokenizer.normalizer
    kinds = [type(part).__name__ for part in (own, tokenizer.pre_tokenizer, tokenizer.model)]
    if kinds == ["BertNormalizer", "BertPreTokenizer", "WordPiece"] and own.clean_text:
        opening, closing = (
            tokenizer.token_to_id(special.get(role, "")) for role in ("cls_token", "sep_token")
        )
        berts = ([[opening], [closing], [closing]], [[0], [0], [1]], [0, 1])
        if Template.of(tokenizer, "a", "a") == berts:
            options = {key: getattr(own, name) for key, (name, _) in _NORMALIZER_OPTIONS.items()}
            return {"tokenizer_class": "BertTokenizer", **options}
    options = {"tokenizer_class": "PreTrainedTokenizerFast"}  # which takes the file as it is
    if step := _byte_level(tokenizer):
        options["add_prefix_space"] = step.add_prefix_space
    return options
