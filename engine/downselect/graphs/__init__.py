"""Pools: many graphs held as a few flat arrays."""
