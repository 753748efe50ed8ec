"""A sized circuit's schematic beside its response."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from downselect.report.style import BLUE

from .network import sized
from .objective import Objective
from .schematic import INK, schematic
from .transfer import transfer

INCHES = 0.44  # to a unit of the schematic, whose labels have a fixed size
PLOT = 3.9, 3.3  # the inches that the response takes


def picture(graph: nx.Graph, outcome: Mapping[str, Any], objective: Objective) -> Figure:
    """The figure grows with the schematic, so that its labels always have room."""
    parts, values = sized(graph, outcome)
    figure = Figure()
    drawing = figure.add_axes((0, 0, 1, 1))
    wide, tall = INCHES * np.array(schematic(drawing, parts, values))
    width, height = max(wide, 3.6) + PLOT[0], max(tall + 0.2, PLOT[1])
    figure.set_size_inches(width, height)

    def place(*inches: float) -> tuple[float, float, float, float]:
        x, y, dx, dy = inches
        return x / width, y / height, dx / width, dy / height

    edge, base = width - PLOT[0], (height - PLOT[1]) / 2
    drawing.set_position(place((edge - wide) / 2, (height - tall) / 2, wide, tall))
    gain = figure.add_axes(place(edge + 0.8, base + 1.4, 2.95, 1.6))
    error = figure.add_axes(place(edge + 0.8, base + 0.5, 2.95, 0.8), sharex=gain)

    hertz = objective.hertz
    wanted = 20 * np.log10(objective.magnitude)
    reached = 20 * np.log10(abs(transfer(parts, values, hertz)))
    gain.semilogx(hertz, reached, color=BLUE, linewidth=2, label="circuit")
    gain.semilogx(hertz, wanted, "--", color=INK, linewidth=1, label="target")
    gain.set_title(f"J = {outcome['J']:.4g}", fontsize=9)
    gain.set_ylabel("Gain (dB)", fontsize=8)
    gain.legend(fontsize=8, frameon=False)
    error.semilogx(hertz, reached - wanted, color=BLUE, linewidth=1.2)
    error.set_xlabel("Frequency (Hz)", fontsize=8)
    error.set_ylabel("Error (dB)", fontsize=8)
    error.set_xlim(objective.band)
    if hertz[-1] <= 100 * hertz[0]:
        error.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    error.xaxis.set_major_formatter(FuncFormatter(lambda f, _: f"{f:g}"))
    error.xaxis.set_minor_formatter(NullFormatter())
    for axes in (gain, error):
        axes.tick_params(which="both", labelsize=8, labelbottom=axes is error)
        axes.grid(alpha=0.25)
    return figure
