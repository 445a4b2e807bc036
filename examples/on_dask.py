"""Past one machine: tagging in shards and data-parallel training. Needs the `dask` extra.

Models and programs pickle, so Dask can send them to its workers as they are.
"""

import numpy as np
from distributed import Client, LocalCluster

import sequenceprocessing as sp


def tag_in_shards(client, tagger, sentences, shard_size=1000):
    remote = client.scatter(tagger, broadcast=True)
    shards = [sentences[i : i + shard_size] for i in range(0, len(sentences), shard_size)]
    futures = [client.submit(sp.Tagger.predict, remote, shard) for shard in shards]
    return [labels for shard in client.gather(futures) for labels in shard]


def shard_gradients(program, state, dropout_state, shard):
    program.graph.load_state_dict(state)
    program.graph.dropout_state = dropout_state
    return program.value_and_grad(shard)[1]


def train_in_parallel(client, program, optimizer, shards, sizes, steps):
    """Each step sends the weights out and brings gradients back. The loss is a mean, so each shard
    counts in proportion to its size. Give each worker one thread: its tasks share one program."""
    g, shares = program.graph, np.array(sizes) / sum(sizes)
    remote = client.scatter(program, broadcast=True, hash=False)
    placed = client.scatter(list(shards), hash=False)
    for _ in range(steps):
        state, (seed, step) = g.state_dict(), g.dropout_state
        futures = [
            client.submit(shard_gradients, remote, state, (seed, step + i), shard, pure=False)
            for i, shard in enumerate(placed)
        ]
        results = client.gather(futures)
        optimizer.apply_gradients(
            {
                name: sum(share * grads[name] for share, grads in zip(shares, results))
                for name in state
            }
        )
        g.dropout_state = (seed, step + len(placed))


def regression():
    g = sp.Graph("float64")
    hidden = sp.Tanh()(sp.layers.Linear(g, "hidden", 3, 8)(g.input("x", ("rows", 3))))
    loss = sp.mse_loss(sp.layers.Linear(g, "output", 8, 1)(hidden), g.input("y", ("rows", 1)))
    return g.compile(loss, training=True), sp.Adam(g, lr=0.05)


def main():
    words = [["to", "oslo"], ["from", "lima", "to", "paris"], ["from", "oslo"]]
    labels = [["O", "B-to"], ["O", "B-from", "O", "B-to"], ["O", "B-from"]]
    tagger = sp.Tagger().fit(words * 30, labels * 30, progress=False)
    x = np.random.default_rng(0).standard_normal((100, 3))
    data = {"x": x, "y": x[:, :1] * x[:, 1:2]}
    shards = [
        {name: array[part] for name, array in data.items()} for part in (slice(30), slice(30, None))
    ]

    (program, optimizer), (alone, own_optimizer) = regression(), regression()
    local = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**local, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        tagged = tag_in_shards(client, tagger, words * 10, shard_size=7)
        train_in_parallel(client, program, optimizer, shards, [30, 70], steps=20)
    for _ in range(20):
        own_optimizer.step(alone, data)

    ours, theirs = program.graph.state_dict(), alone.graph.state_dict()
    print("same labels as one process:", tagged == tagger.predict(words * 10))
    print(
        "largest difference in weights:",
        max(np.abs(ours[name] - theirs[name]).max() for name in ours),
    )


if __name__ == "__main__":
    main()
