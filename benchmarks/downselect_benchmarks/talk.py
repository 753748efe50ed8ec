"""The four experiments of Sirico and Herber's talk (IDETC 2023), on rc43k, beside its numbers.

The talk's own 43,249 graphs could not be obtained, so its numbers are context and not a baseline.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.formats import sheets
from downselect.models.graphconv import GraphConv
from downselect.report.style import BLUE, GREY, ORANGE, figure
from downselect_benchmarks.suite import Bench

_TALK = {"baseline": (0.79, 0.77), "with centralities": (0.85, 0.90)}
_SHARES = (0.01, 0.025, 0.05, 0.1, 0.2)
_SETTINGS = ((0.2, 2000), (0.1, 2000), (0.05, 2000), (0.025, 1000), (0.01, 400))


def classifiers(bench: Bench) -> pd.DataFrame:
    """Experiments 1 to 3: one classifier, by its features, the known share and the epoch."""
    settings = [(0.2, False), *((share, True) for share in _SHARES)]
    settings = [settings[0], settings[-1]] if bench.quick else settings
    table = pd.concat(
        _trained(bench, *each, seed) for seed in bench.seed_range(2) for each in settings
    )
    last = table[table["epoch"] == table["epoch"].max()]
    summary = (
        last.groupby(["features", "known"]).mean().drop(columns=["seed", "epoch"]).reset_index()
    )
    full = summary["known"] == 0.2
    summary.loc[full, ["talk_accuracy", "talk_precision"]] = [
        _TALK[f] for f in summary["features"][full]
    ]
    for number, (_, row) in enumerate(summary[full].iterrows(), 1):
        _draw_confusion(row).savefig(bench.out / f"experiment-{number}.png", dpi=110)
    rich = table.query("features != 'baseline'")
    _draw_epochs(rich).savefig(bench.out / "experiment-3-epochs.png", dpi=110)
    _draw_shares(last.query("features != 'baseline'")).savefig(
        bench.out / "experiment-3-sizes.png", dpi=110
    )
    return summary.drop(columns=list(ds.Confusion._fields))


def downselection(bench: Bench) -> pd.DataFrame:
    """Experiment 4, and the same loop from smaller known sets.

    A row is the method stopped after so many iterations. `paid` counts the evaluations until then,
    and `top_*` the best graphs in Known 1 or Predicted 1. `cost` is ours: Predicted 1 is then
    evaluated, best first. It is blank unless every seed gets there.
    """
    problem, rows = bench.problem("rc43k"), []
    truths = {k: Truth.of(problem, k) for k in (10, 100, 1000)}
    for known, least in _SETTINGS[: 1 if bench.quick else None]:
        paper = ds.Paper(known, 5, least, False, GraphConv(epochs=20 if bench.quick else 600))
        whole = {"budget": len(problem.pool), "stop_at": None, "label": "paper"}
        comparison = bench.compare("rc43k", [paper], 2, problem, **whole)
        for run in comparison.runs:
            paid = [notes["known"] for notes in run.rounds for _ in notes.get("iterations") or ()]
            for number, count in enumerate(paid, 1):
                good, hoped = (run.sets[f"{name} 1 ({number})"] for name in ("Known", "Predicted"))
                kept = np.append(good, hoped)
                row = {"known": known, "least_known": least, "iterations": number, "paid": count}
                row |= {f"top_{k}": k * truth.recall(kept)[-1] for k, truth in truths.items()}
                rows.append(row | {"cost": truths[100].cost(np.append(run.rows[:count], hoped))})
        if known == 0.2:
            _draw_iterations(comparison).savefig(bench.out / "experiment-4.png", dpi=110)
    groups = pd.DataFrame(rows).groupby(["known", "least_known", "iterations"], sort=False)
    table = groups.mean(skipna=False)
    talk = {"known": 0.2, "iterations": 4, "paid": 11282.2, "top_100": 88.2, "top_1000": 751.2}
    other = {"paid": 0.19 * 43249, "top_10": 9.2, "top_100": 85.2}
    context = pd.DataFrame([talk, other]).assign(pool="the talk's own")
    return pd.concat([table.reset_index().assign(pool="rc43k"), context])


def _trained(bench: Bench, share: float, centralities: bool, seed: int) -> pd.DataFrame:
    kept = bench.out / "classifiers" / f"{share}-{centralities}-{seed}.csv"
    if not kept.exists():
        sheets.write_frame(kept, pd.DataFrame(_checks(bench, share, centralities, seed)))
    return pd.read_csv(kept)


def _checks(bench: Bench, share: float, centralities: bool, seed: int) -> Iterator[dict[str, Any]]:
    problem = bench.problem("rc43k")
    pool, values = problem.pool.showing(problem.features), problem.pool.values("J")
    known, unknown = np.split(
        np.random.default_rng(seed).permutation(len(pool)), [int(share * len(pool))]
    )
    good = values <= np.median(values[known])
    train, test = np.split(known, [int(0.8 * len(known))])
    model = GraphConv(4 if bench.quick else 600, centralities)
    for epoch, weights in model.stages(seed, pool, train, good[train]):
        tested, rest = (
            ds.Confusion.of(model.logits(weights, pool, r) > 0, good[r]) for r in (test, unknown)
        )
        yield {
            "features": "with centralities" if centralities else "baseline",
            "known": share,
            "seed": seed,
            "epoch": epoch,
            **tested.measures(),
            "total_set_accuracy": rest.total_set_accuracy(len(known)),
        }


def _draw_confusion(row: pd.Series) -> Any:
    fig, axes = figure(4.6, 3.6)
    counts = row[list(ds.Confusion._fields)].to_numpy(float).reshape(2, 2)
    axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * counts.max())
    for (y, x), count in np.ndenumerate(counts):
        axes.text(x, y, f"{count:.0f}", ha="center", va="center")
    axes.grid(False)
    axes.set_xticks([0, 1], ["Actually 1", "Actually 0"])
    axes.set_yticks([0, 1], ["Predicted 1", "Predicted 0"])
    ours = f"accuracy {row['accuracy']:.0%}, precision {row['precision']:.0%}"
    talk = f"the talk: {row['talk_accuracy']:.0%} and {row['talk_precision']:.0%}"
    axes.set_title(f"{row['features'].capitalize()}\n{ours}\n{talk}", size=10)
    return fig


def _draw_epochs(table: pd.DataFrame) -> Any:
    fig, axes = figure()
    for share, group in table.groupby("known"):
        axes.plot(group.groupby("epoch")["accuracy"].mean(), ".-", label=f"{share:.1%} known")
    axes.set(xlabel="Epochs", ylabel="Test accuracy")
    axes.legend(fontsize=8)
    return fig


def _draw_shares(table: pd.DataFrame) -> Any:
    fig, axes = figure()
    shares = np.array([0, table["known"].max()])
    axes.plot(100 * shares, (1 + shares) / 2, color=GREY, label="a model that guesses")
    axes.plot(100 * table["known"], table["total_set_accuracy"], ".", color=BLUE, label="runs")
    means = table.groupby("known")["total_set_accuracy"].mean()
    axes.plot(100 * means.index, means, color=BLUE)
    axes.set(xlabel="Known set (% of the pool)", ylabel="Total set accuracy", ylim=(0.45, 1))
    axes.legend()
    return fig


def _draw_iterations(comparison: ds.Comparison) -> Any:
    """The true J of each iteration's sets in the first run: medians, with quartiles."""
    values, run = comparison.problem.pool.values("J"), comparison.runs[0]
    fig, axes = figure(6.4, 3.8)
    styles = {
        "Known 1": (BLUE, "o"),
        "Predicted 1": (BLUE, "s"),
        "Known 0": (ORANGE, "o"),
        "Predicted 0": (ORANGE, "s"),
    }
    for shift, (name, (colour, marker)) in enumerate(styles.items()):
        sets = [rows for key, rows in run.sets.items() if key.startswith(f"{name} (") and len(rows)]
        low, middle, high = np.reshape(
            [np.quantile(values[r], [0.25, 0.5, 0.75]) for r in sets], (-1, 3)
        ).T
        at = np.arange(len(sets)) + 0.85 + 0.1 * shift
        axes.errorbar(
            at, middle, [middle - low, high - middle], fmt=marker, color=colour, label=name
        )
    axes.set(
        xlabel="Iteration", ylabel="J (median and quartiles)", yscale="log", xticks=range(1, 6)
    )
    axes.legend()
    return fig
