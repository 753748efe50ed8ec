"""Benchmarks: the peers, the papers' experiments, and speed."""
