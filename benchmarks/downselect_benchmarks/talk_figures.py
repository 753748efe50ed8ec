"""The figures of the talk's four experiments, drawn from the tables of `talk`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import downselect as ds
from downselect.analysis.comparison import Run
from downselect.report.style import BLUE, GREY, ORANGE, figure

# Each set's colour, its marker, and how far it is drawn from its iteration's tick.
_SETS = {
    "Known 1": (BLUE, "o", -0.15),
    "Predicted 1": (BLUE, "s", -0.05),
    "Known 0": (ORANGE, "o", 0.05),
    "Predicted 0": (ORANGE, "s", 0.15),
}


def confusion(row: pd.Series) -> Figure:
    """A classifier's confusion matrix, under its accuracy and precision and the talk's."""
    fig, axes = figure(4.6, 3.6)
    counts = row[list(ds.Confusion._fields)].to_numpy(float).reshape(2, 2)
    axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * counts.max())  # pale, under black text
    for (y, x), count in np.ndenumerate(counts):
        axes.text(x, y, f"{count:.0f}", ha="center", va="center")
    axes.grid(False)
    axes.set_xticks([0, 1], ["Actually 1", "Actually 0"])
    axes.set_yticks([0, 1], ["Predicted 1", "Predicted 0"])
    ours = f"accuracy {row['accuracy']:.0%}, precision {row['precision']:.0%}"
    talk = f"the talk: {row['talk_accuracy']:.0%} and {row['talk_precision']:.0%}"
    axes.set_title(f"{row['features'].capitalize()}\n{ours}\n{talk}", size=10)
    return fig


def by_epoch(table: pd.DataFrame) -> Figure:
    """Test accuracy as training goes on, for each known share."""
    fig, axes = figure()
    for share, group in table.groupby("known"):
        axes.plot(group.groupby("epoch")["accuracy"].mean(), ".-", label=f"{share:.1%} known")
    axes.set(xlabel="Epochs", ylabel="Test accuracy")
    axes.legend(fontsize=8)
    return fig


def by_share(table: pd.DataFrame) -> Figure:
    """Total set accuracy against the known share. A guess is right on half of the rest."""
    fig, axes = figure()
    shares = np.array([0, table["known"].max()])
    axes.plot(100 * shares, (1 + shares) / 2, color=GREY, label="a model that guesses")
    axes.plot(100 * table["known"], table["total_set_accuracy"], ".", color=BLUE, label="runs")
    means = table.groupby("known")["total_set_accuracy"].mean()
    axes.plot(100 * means.index, means, color=BLUE)
    axes.set(xlabel="Known set (% of the pool)", ylabel="Total set accuracy", ylim=(0.45, 1))
    axes.legend()
    return fig


def by_iteration(run: Run, values: np.ndarray) -> Figure:
    """The true J of each iteration's four sets: medians, with quartiles."""
    fig, axes = figure(6.4, 3.8)
    for name, (colour, marker, shift) in _SETS.items():
        sets = [rows for key, rows in run.sets.items() if key.startswith(f"{name} (")]
        quartiles = np.full((3, len(sets)), np.nan)
        for index, rows in enumerate(sets):
            if len(rows):
                quartiles[:, index] = np.quantile(values[rows], [0.25, 0.5, 0.75])
        low, median, high = quartiles
        places = np.arange(1, len(sets) + 1) + shift
        bars = [median - low, high - median]
        axes.errorbar(places, median, bars, fmt=marker, color=colour, label=name)
    axes.set(xlabel="Iteration", ylabel="J (median and quartiles)", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()
    return fig
