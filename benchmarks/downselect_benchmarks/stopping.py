"""How far the recall estimate and the audit can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import downselect as ds
from downselect.workflows.auditing import most_missed, sample_size
from downselect_benchmarks.suite import Bench


def estimates(bench: Bench) -> pd.DataFrame:
    """Coverage and width while true recall is 0.3 to 0.95, and what a stop at 0.9 would do.

    A stop is `safe` if true recall is then 0.85 or more, and `prompt` if it comes within twice
    the evaluations that 0.9 took. Shares are of the runs that reached 0.9 or stopped.
    """
    rows = []
    for name in bench.cases():
        comparison = bench.default(name)
        stages = pd.DataFrame(_stages(comparison))
        middle = stages.query("0.3 <= true <= 0.95")
        stops = stages[stages["stop"]].groupby("seed").first()
        took = {run.seed: comparison.truth.cost(run.rows, 0.9) for run in comparison.runs}
        late = stops["known"].reindex(list(took)) / pd.Series(took)
        rows.append(
            {
                "pool": name + " (held out)" * bench.known[name].held_out,
                "stages": len(middle),
                "coverage": middle["true"].between(middle["low"], middle["high"]).mean(),
                "median_width": (middle["high"] - middle["low"]).median(),
                "runs": len(took),
                "reached_0.9": int(np.isfinite(list(took.values())).sum()),
                "stopped": len(stops),
                "safe": int((stops["true"] >= 0.85).sum()),
                "prompt": int(len(stops) - (late > 2).sum()),
                "median_lateness": late.dropna().median(),
            }
        )
    return pd.DataFrame(rows)


def audits(bench: Bench) -> pd.DataFrame:
    """How often the 95% bound holds when a model has missed some of the top 100 of 40,000."""
    population, random = 40_000, np.random.default_rng(0)
    size, rows = sample_size(population, 100, 0.9, 0.95), []
    for missed in (0, 5, 11, 15, 30, 60, 100):
        hits = random.hypergeometric(missed, population - missed, size, 20_000)
        bounds = {count: most_missed(population, size, count, 0.95) for count in set(hits)}
        held = np.mean([missed - count <= bounds[count] for count in hits])
        rows.append({"missed": missed, "audited": size, "bound_held": held})
    return pd.DataFrame(rows)


def _stages(comparison: ds.Comparison) -> Iterator[dict[str, float]]:
    for run in comparison.runs:
        true = np.append(0, comparison.truth.recall(run.rows))
        for notes in run.rounds:
            said = ds.Recall(notes["recall"], notes["recall_low"], notes["recall_high"])
            stage = {"seed": run.seed, "known": notes["known"], "true": true[notes["known"]]}
            yield stage | said._asdict() | {"stop": said.reaches(0.9)}
