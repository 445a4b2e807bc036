"""A module for each format.

Each has `decide(sample, request)`, which gives a `Layout`, and `read(lines, layout)`, which yields
`Block`s that can write themselves back with new labels.
"""

from . import columns, conllu, fasttext, jsonl, starlang, table, text

FORMATS = {
    "starlang": starlang,
    "columns": columns,
    "conllu": conllu,
    "text": text,
    "csv": table,
    "jsonl": jsonl,
    "fasttext": fasttext,
}
