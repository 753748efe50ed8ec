"""Evaluations that a person runs: `handouts` go out, and results are `told` from files."""
