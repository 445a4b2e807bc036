"""Texts as people write them."""

LATIN = [
    *("we", "left", "Oslo", "the room", "was good", "Zoë", "Zoe\u0308", "O'Brien", "20mg", "€5"),
    *("#Oslo", "@zoe", "https://example.org/Oslo?to=zoe", "zoe@example.org", "😀", "👩‍👩‍👧", "🇳🇴"),
    *(".", ",", "!?", "—", "…", "(bad)", "e-mail", "3.14"),
]
OTHERS = ["今天北京天气", "ฉันไปภูเก็ต", "민수가", "トヨタは", "。"]


def raw_texts(rng, count, parts=(*LATIN, *OTHERS)):
    gaps = [" "] * 6 + ["", "  ", "\n", "\u00a0"]
    return [
        "".join(str(rng.choice(parts)) + str(rng.choice(gaps)) for _ in range(rng.integers(1, 9)))
        for _ in range(count)
    ]
