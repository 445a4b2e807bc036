"""A file for each family of clients: its bodies, its errors, and its routes onto a `Call`.

msgspec reads the annotations as a program runs, so these files spell unions as Python 3.9 does.
"""

from . import cohere, huggingface, native, openai, tei

DIALECTS = [own.dialect for own in (openai, tei, cohere, huggingface, native)]
