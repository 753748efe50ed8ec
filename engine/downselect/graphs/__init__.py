"""Pools, which hold many graphs as a few flat arrays; spaces of designs; canonical forms."""
