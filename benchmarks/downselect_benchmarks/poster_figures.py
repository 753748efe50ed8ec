"""The figures of the poster's experiment."""

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import downselect as ds

# The poster's test error by epoch, read off its plot.
POSTER_MSE = {40: 0.84, 80: 0.28, 120: 0.056, 160: 0.03, 200: 0.025, 240: 0.02}


def draw_curves(history: pd.DataFrame) -> Figure:
    """Test MSE over the epochs: each seed thin, their mean bold, and the poster's as dots."""
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    ax = figure.subplots()
    for colour, (name, runs) in enumerate(history.groupby("recipe", sort=False)):
        errors = runs.pivot(index="epoch", columns="seed", values="test")
        ax.plot(errors, color=f"C{colour}", linewidth=0.6, alpha=0.5)
        ax.plot(errors.mean(axis=1), color=f"C{colour}", linewidth=2, label=f"recipe: {name}")
    ax.plot(pd.Series(POSTER_MSE), "ko", label="the poster (read off its plot)")
    ax.set(xlabel="epoch", ylabel="test MSE, standardised", yscale="log")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return figure


def draw_maps(
    mesh: ds.Mesh, predicted: np.ndarray, target: np.ndarray, spread: np.ndarray
) -> Figure:
    """PMSE beside the worst sample's squared error, in standard and in physical units."""
    figure = Figure(figsize=(10.5, 4.4), layout="constrained")
    worst = np.mean(((predicted - target) / spread) ** 2, axis=1).argmax()
    views = {
        "PMSE over the test set": slice(None),
        "Squared error of its outlier": slice(worst, worst + 1),
    }
    units = {"standardised": spread, "stress²": 1.0}
    for axes, (unit, scale) in zip(figure.subplots(2, 2), units.items(), strict=True):
        for ax, (title, samples) in zip(axes, views.items(), strict=True):
            errors = ds.pmse(predicted[samples] / scale, target[samples] / scale)
            norm = LogNorm(errors.max() / 1e4, errors.max(), clip=True)
            ds.plot_field(mesh, errors.reshape(-1, 4), ax=ax, label=unit, norm=norm, cmap="magma_r")
            ax.set(title=title, xticks=[], yticks=[])
            ax.margins(0)
    return figure
