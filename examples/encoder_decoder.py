"""Trains a small transformer to reverse strings of digits, and generates from it with a cache."""

import numpy as np

import sequenceprocessing as sp

START = 10
END = 11
SYMBOLS = 12
WIDTH = 32
STEPS = 1500

g = sp.Graph(seed=0)
embed = sp.layers.Embedding(g, "embed", SYMBOLS, WIDTH)
place = sp.layers.SinusoidalPositions(g, "place", WIDTH, base=30)
encoders = [sp.layers.TransformerEncoderLayer(g, f"encoder {i}", WIDTH, 4, 64, 0) for i in range(2)]
decoders = [sp.layers.TransformerDecoderLayer(g, f"decoder {i}", WIDTH, 4, 64, 0) for i in range(2)]
output = sp.layers.Linear(g, "output", WIDTH, SYMBOLS)

source = g.input("source", ("source tokens",), dtype="int64")
target = g.input("target", ("target tokens",), dtype="int64")
source_lengths = g.input("source lengths", ("batch",), dtype="int64")
target_lengths = g.input("target lengths", ("batch",), dtype="int64")


def encode(lengths=None):
    memory = place(embed(source), lengths)
    for block in encoders:
        memory = block(memory, lengths)
    return memory


def decode(memory, lengths=None, memory_lengths=None, cache=False):
    x = place(embed(target), lengths, cache=cache)
    for block in decoders:
        x = block(x, memory, lengths, memory_lengths, tgt_is_causal=True, cache=cache)
    return output(x)


# Training takes packed batches, whole.
logits = decode(encode(source_lengths), target_lengths, source_lengths)
loss = sp.cross_entropy(logits, g.input("next", ("target tokens",), dtype="int64"))
learn = g.compile(loss, training=True)
optimizer = sp.Adam(g, lr=5e-3, lr_decay=0.05 ** (1 / STEPS), max_grad_norm=1)
for _ in range(STEPS):
    strings = [g.rng.integers(10, size=g.rng.integers(1, 7)) for _ in range(24)]
    lengths = [len(s) + 1 for s in strings]
    batch = {
        "source": np.concatenate([[*s, END] for s in strings]),
        "target": np.concatenate([[START, *s[::-1]] for s in strings]),
        "next": np.concatenate([[*s[::-1], END] for s in strings]),
    }
    optimizer.step(learn, {**batch, "source lengths": lengths, "target lengths": lengths})

# Generation runs the same layers: the encoder once, and the decoder on each new token.
read = g.compile(encode())
write = g.compile(decode(g.input("memory", ("source tokens", WIDTH)), cache=True))
for digits in ([3, 1, 4, 1, 5], [2, 7, 8]):
    memory = read.run({"source": [*digits, END]})
    state = write.new_state()
    written = [START]
    while written[-1] != END and state.length < 10:
        scores = write.run({"memory": memory, "target": written[-1:]}, state=state)
        written.append(int(scores.argmax()))
    print(digits, "->", written[1:-1])
