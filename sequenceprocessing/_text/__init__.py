"""Text: corpus files, label schemes, and splitting raw text into sentences and words.

`containers` turn a file into lines, and `detection` names its format from a sample of them. That
format's `decide` makes a `Layout` from the same sample, or raises. Its `read` then holds every
line to that layout, and guesses nothing more. Of a file that is read whole, `labelling` settles
the labels, and `review` says what is doubtful.
"""
