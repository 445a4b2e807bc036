"""Prints how far each function is from Java, and whether Java's derivative is its gradient."""

import sys
from collections import defaultdict

from support import cases, distance, tensor

import sequenceprocessing as sp

worst = defaultdict(lambda: [0.0, 0.0, 0.0])
for case in cases("java_functions"):
    f = getattr(sp, case["function"])(*case["args"])
    x, y, g, java = (
        tensor(case[key]) for key in ("input", "java_output", "backward", "java_derivative")
    )
    gap = distance(java.reshape(x.shape), f.gradient(x, g)) if case.get("exact_gradient") else 0
    found = distance(f(x), y), distance(f.derivative(y, g), java), gap
    worst[case["function"]] = list(map(max, worst[case["function"]], found))

print(f"{'function':20}{'calculate':>10}{'derivative':>12}  Java's derivative is the gradient")
for name, (value, derivative, gap) in sorted(worst.items()):
    print(f"{name:20}{value:10.1e}{derivative:12.1e}  {'yes' if gap < 1e-9 else 'no'}")
sys.exit(int(max(max(row[:2]) for row in worst.values()) > 1e-12))
