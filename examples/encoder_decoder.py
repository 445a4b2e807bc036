"""Trains a small transformer to reverse strings of digits, and generates from it."""

import numpy as np

import sequenceprocessing as sp

START, END, SYMBOLS, WIDTH, STEPS = 10, 11, 12, 32, 1500

g = sp.Graph(seed=0)
embed = sp.layers.Embedding(g, "embed", SYMBOLS, WIDTH)
place = sp.layers.SinusoidalPositions(g, "place", WIDTH, base=30)
source = g.input("source", ("source tokens",), dtype="int64")
target = g.input("target", ("target tokens",), dtype="int64")
source_lengths = g.input("source lengths", ("batch",), dtype="int64")
target_lengths = g.input("target lengths", ("batch",), dtype="int64")

memory = place(embed(source), source_lengths)
x = place(embed(target), target_lengths)
for i in range(2):
    memory = sp.layers.TransformerEncoderLayer(g, f"encoder {i}", WIDTH, 4, 64, 0)(
        memory, source_lengths
    )
for i in range(2):
    block = sp.layers.TransformerDecoderLayer(g, f"decoder {i}", WIDTH, 4, 64, 0)
    x = block(x, memory, target_lengths, source_lengths, tgt_is_causal=True)
logits = sp.layers.Linear(g, "output", WIDTH, SYMBOLS)(x)
loss = sp.cross_entropy(logits, g.input("next", ("target tokens",), dtype="int64"))


def pack(sources, targets):
    return {
        "source": np.concatenate(sources),
        "target": np.concatenate(targets),
        "source lengths": [len(digits) for digits in sources],
        "target lengths": [len(digits) for digits in targets],
    }


learn, predict = g.compile(loss, training=True), g.compile(logits)
optimizer = sp.Adam(g, lr=5e-3, lr_decay=0.05 ** (1 / STEPS), max_grad_norm=1)
for _ in range(STEPS):
    strings = [g.rng.integers(10, size=g.rng.integers(1, 7)) for _ in range(24)]
    batch = pack([[*s, END] for s in strings], [[START, *s[::-1]] for s in strings])
    optimizer.step(learn, {**batch, "next": np.concatenate([[*s[::-1], END] for s in strings])})

for digits in ([3, 1, 4, 1, 5], [2, 7, 8]):
    written = [START]
    while written[-1] != END and len(written) < 10:
        written.append(int(predict.run(pack([[*digits, END]], [written]))[-1].argmax()))
    print(digits, "->", written[1:-1])
