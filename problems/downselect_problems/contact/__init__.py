"""Rubber under a rigid indenter: a finite-element contact solver and the pad design problem."""

from .layouts import layout_graph
from .metrics import FIELDS, pad_metrics
from .problem import Pad, pad

__all__ = ["FIELDS", "Pad", "layout_graph", "pad", "pad_metrics"]
