"""Rewrite rules: a pattern, and what to put in its place.

x = Wild("x")
silu = Rule("silu", x * Op(sp.Sigmoid, x), lambda x: sp.SiLU()(x))
program = graph.compile(output, rules=[silu])
"""

from ._patterns import Either, Group, Op, Pattern, Rule, Wild

__all__ = ["Either", "Group", "Op", "Pattern", "Rule", "Wild"]
