"""Synthesis of RC circuits that match a magnitude response."""

from .problem import circuit

__all__ = ["circuit"]
