"""Stores the studies in this folder. It was run with downselect 0.1.0 (commit 726898d).

Beside each study, `<name>.json` holds what that release reported of it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import problems

import downselect as ds
from downselect.models.graphconv import GraphConv


def by_hand():
    study = ds.Study(problems.by_hand(), top_k=3, seed=4, prior="script", path="by-hand")

    def answer(graphs):
        for graph in graphs:
            told = {"J": problems.weight(graph), "profile": np.eye(2) * len(graph)}
            study.tell(graph.graph["id"], told)

    study.tell("t39", 9.5)
    study.tell("t39", 8.5, correct=True)
    answer(study.ask(10))
    failed, retried, released, mended = (graph.graph["id"] for graph in study.ask(4))
    study.tell_all({failed: ds.Failed("cracked"), retried: ds.Retry("busy"), mended: None})
    study.release([released])
    study.retry([mended])
    study.add(problems.trees(6, first=100))
    answer(study.ask(6))
    answer(study.ask(ds.audit(study, 0.5, 0.8, spend=True).left - 2))
    study.ask(3)
    return study.result()


results = {
    "script": ds.search(problems.script(), top_k=5, budget=34, batch=10, path="script"),
    "replayed": ds.search(
        problems.replayed(), top_k=5, budget=12, batch=8, strategy="wl-gp", path="replayed"
    ),
    "paper": ds.search(
        problems.replayed(),
        top_k=5,
        budget=20,
        strategy=ds.Paper(iterations=2, model=GraphConv(3)),
        path="paper",
    ),
    "by-hand": by_hand(),
}
for name, result in results.items():
    reported = {
        "evaluations": json.loads(result.evaluations.to_json(orient="records")),
        "top": result.top["id"].tolist(),
        "shortlist": result.shortlist["id"].tolist(),
        "sets": result.sets,
        "rounds": len(result.rounds),
        "spent": result.spent,
        "pending": result.pending,
        "queued": [trial.id for trial in result.study.trials("queued")],
        "recall": result.recall,
        "graphs": len(result.pool),
        "audit": ds.audit(result, 0.5, 0.8) if name == "by-hand" else None,
    }
    Path(f"{name}.json").write_text(json.dumps(reported) + "\n")
    shutil.rmtree(Path(name, "cache"), ignore_errors=True)
    Path(name, "report.html").unlink(missing_ok=True)
