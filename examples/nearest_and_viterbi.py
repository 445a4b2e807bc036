"""Two uses of reduce_join: nearest neighbours, and the best path through a hidden Markov model."""

import numpy as np

import sequenceprocessing as sp

rng = np.random.default_rng(0)

points = rng.standard_normal((1000, 32))
queries = points[[3, 141, 592]] + 0.1 * rng.standard_normal((3, 32))
distances = sp.reduce_join(
    queries, points, "query d, point d -> query point", "squared_difference", "sum"
)
print("nearest:", distances.argmin(1).tolist())

states = ["dry", "wet"]
start = np.log([0.6, 0.4])
move = np.log([[0.7, 0.3], [0.4, 0.6]])
emit = {"sandals": np.log([0.6, 0.1]), "shoes": np.log([0.3, 0.4]), "boots": np.log([0.1, 0.5])}
seen = ["sandals", "shoes", "boots"]

best = [start + emit[seen[0]]]  # the log probability of the best path into each state
for shoe in seen[1:]:
    best.append(sp.reduce_join(best[-1], move, "old, old new -> new", "add", "max") + emit[shoe])
path = [best[-1].argmax()]
for scores in reversed(best[:-1]):
    path.append((scores + move[:, path[-1]]).argmax())
print("best path:", *(states[state] for state in reversed(path)))
