"""The cache of words that C reads."""

import pytest

from sequenceprocessing._bridge import memo


def compute(word):
    if word == "bad":
        raise KeyError(word)
    return [ord(character) for character in word] * (1 + 9 * word.startswith("é"))


@pytest.mark.parametrize("most", [3, 60_000])
def test_it_gives_what_it_was_told(rng, monkeypatch, most):
    monkeypatch.setattr(memo, "MOST_WORDS", most)
    known = memo.Memo(compute)
    for _ in range(300):
        text = "".join(rng.choice(list("abé😀\n   "), rng.integers(40)))
        expected = [value for word in text.split(" ") for value in compute(word)]
        assert known.of_words(text.encode()).tolist() == expected
    with pytest.raises(KeyError):
        known.of_words(b"a bad")
    assert known.of_words(b"a b").tolist() == [97, 98]
