"""A picture of one pad: its layout, its stress field and its pressure profiles."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Rectangle

import downselect as ds

from .layouts import CELL_HEIGHT, CELL_WIDTH, LEFT, MATERIALS, TOP
from .meshes import HEIGHT, RADIUS, WIDTH
from .metrics import FIELDS, WINDOW
from .naming import broken_limits
from .simulation import pad_model
from .solver import press, stress

if TYPE_CHECKING:
    from .problem import Pad

COLOURS = {"s": "#d9d4c7", "H": "#3d4f66", "f": "#f2b84b"}
_ABOVE: dict[str, Any] = {"bbox_to_anchor": (0, 1), "borderaxespad": 0}  # a legend over its axes


def draw_pad(pad: "Pad", layout: str, outcome: Mapping[str, Any]) -> Figure:
    """Four panels. The stress is that of the load position with the highest base pressure."""
    figure = Figure(figsize=(9.6, 4.9), layout="constrained")
    (cells, field), (contact, base) = figure.subplots(2, 2, height_ratios=[1.25, 1])
    figure.suptitle(f"{layout}\n{_score_text(pad, outcome)}", size=11)

    each_case = {name: np.asarray(outcome[name])[:, None] for name in FIELDS}
    x = pad.positions[int(pad.metrics(each_case)["base_pressure"].argmax())]
    _draw_layout(cells, layout)
    _frame(cells, x, 0.0)
    model = pad_model(layout, x, pad.materials, pad.element_size)
    state = press(model, force=pad.force)
    deformed = ds.Mesh(model.body.points + state.displacement, model.body.quads)
    vertical = stress(model, state)[:, :, 1, 1].mean(axis=1)
    reach = np.quantile(np.abs(vertical), 0.995)  # or the peaks at corners would pale the rest
    style: dict[str, Any] = {"cmap": "RdBu", "vmin": -reach, "vmax": reach}
    ds.plot_field(deformed, vertical, on="cells", label="vertical stress", ax=field, **style)
    field.set_facecolor("0.85")
    _frame(field, x, state.travel)

    for ax, name in (contact, "contact"), (base, "base"):
        ds.plot_field(pad.line, outcome[f"{name}_profile"], label=f"{name} pressure", ax=ax)
        ax.set(xlabel="x", xlim=(0, WIDTH))
        ax.spines[["top", "right"]].set_visible(False)
    contact.axhline(pad.contact_limit, color="0.5", linestyle=":", label="limit")
    contact.legend(frameon=False, fontsize="small", loc="center left")
    label = f"base_pressure: the highest mean over a width of {WINDOW:g}"
    level = base.axhline(outcome["base_pressure"], color="0.2", linestyle="--", label=label)
    base.legend(handles=[level], frameon=False, fontsize="small", loc="lower left", **_ABOVE)
    return figure


def _score_text(pad: "Pad", outcome: Mapping[str, Any]) -> str:
    score, base = outcome["score"], outcome["base_pressure"]
    if broken := broken_limits(outcome, pad.contact_limit, pad.travel_limit):
        return f"score {score:.3f} = base_pressure {base:.3f} × {score / base:.3f}, since {broken}"
    return f"score {score:.3f} = base_pressure, with contact pressure and travel within limits"


def _draw_layout(ax: Axes, layout: str) -> None:
    ax.add_patch(Rectangle((0, 0), WIDTH, HEIGHT, facecolor=COLOURS["s"]))
    for row, letters in enumerate(layout.split("/")):
        for column, letter in enumerate(letters):
            corner = LEFT + column * CELL_WIDTH, TOP - (row + 1) * CELL_HEIGHT
            ax.add_patch(Rectangle(corner, CELL_WIDTH, CELL_HEIGHT, fc=COLOURS[letter], ec="white"))
    keys = [Patch(color=COLOURS[letter], label=name) for letter, name in MATERIALS.items()]
    ax.legend(handles=keys, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _frame(ax: Axes, x: float, travel: float) -> None:
    """The indenter, the base, and the view that both pictures share."""
    ax.add_patch(Circle((x, HEIGHT + RADIUS - travel), RADIUS, facecolor="0.6"))
    ax.axhspan(-1, 0, color="0.25")
    ax.set(xlim=(-3, WIDTH + 3), ylim=(-1, HEIGHT + 5), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
