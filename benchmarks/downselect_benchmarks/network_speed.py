"""The paper's model, here and in PyTorch Geometric, side by side on the same cores or card."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from downselect.features.centrality import centralities
from downselect.features.pieces import piece
from downselect.models import training
from downselect.models.graphconv import BATCH, HIDDEN, RATE, GraphConv
from downselect_benchmarks.suite import Bench


def run(bench: Bench) -> pd.DataFrame:
    """Graphs a second, the best of three, after a first pass that compiles.

    PyTorch Geometric gets its batches prebuilt and on the device, and its best thread count and
    scoring batch. Ours shuffles and packs its batches within the timed call.
    """
    import torch

    problem = bench.problem("rc43k")
    pool, values = problem.pool.showing(problem.features), problem.pool.values("J")
    rows, everything = np.arange(len(pool) // 6), np.arange(len(pool))
    labels = values < np.median(values)
    model = GraphConv(epochs=2 if bench.quick else 20)
    weights = model.fit(0, pool, rows, labels[rows])
    ours = {
        "training": _rate(lambda: model.fit(0, pool, rows, labels[rows]), model.epochs * len(rows)),
        "scoring": _rate(lambda: model.logits(weights, pool, everything), len(pool)),
    }
    peer = _Geometric(pool, labels)
    theirs = dict.fromkeys(ours, 0.0)
    for threads in {1, torch.get_num_threads()}:
        torch.set_num_threads(threads)
        theirs["training"] = max(theirs["training"], _rate(peer.trainer(rows), len(rows)))
        scoring = (_rate(peer.scorer(everything, size), len(pool)) for size in (128, 512, 4096))
        theirs["scoring"] = max(theirs["scoring"], *scoring)
    table = pd.DataFrame({"downselect": ours, "pytorch_geometric": theirs})
    table["ratio"] = table["downselect"] / table["pytorch_geometric"]
    return table.rename_axis("task").reset_index().assign(device=training.device())


def _rate(work: Callable[[], Any], graphs: int) -> float:
    times = []
    for _ in range(4):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return graphs / min(times[1:])


class _Geometric:
    """The authors' network, as their repository builds it."""

    def __init__(self, pool: Any, labels: np.ndarray) -> None:
        import torch
        from torch_geometric import nn

        self.pool, self.labels = pool, labels
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        convolve = "x, edges -> x"
        self.network = nn.Sequential(
            "x, edges, batch",
            [
                (nn.GraphConv(3, HIDDEN), convolve),
                torch.nn.ReLU(),
                (nn.GraphConv(HIDDEN, HIDDEN), convolve),
                torch.nn.ReLU(),
                (nn.GraphConv(HIDDEN, HIDDEN), convolve),
                (nn.global_mean_pool, "x, batch -> x"),
                torch.nn.Dropout(0.5),
                torch.nn.Linear(HIDDEN, 2),
            ],
        ).to(self.device)

    def trainer(self, rows: np.ndarray) -> Callable[[], float]:
        import torch

        batches = self._batches(rows, BATCH)
        optimizer = torch.optim.Adam(self.network.train().parameters(), RATE, fused=True)

        def epoch() -> float:
            for *inputs, labels in batches:
                optimizer.zero_grad()
                (
                    loss := torch.nn.functional.cross_entropy(self.network(*inputs), labels)
                ).backward()
                optimizer.step()
            return loss.item()

        return epoch

    def scorer(self, rows: np.ndarray, size: int) -> Callable[[], Any]:
        import torch

        batches, network = self._batches(rows, size), self.network.eval()
        return torch.inference_mode()(lambda: torch.cat([network(*b[:3]) for b in batches]).cpu())

    def _batches(self, rows: np.ndarray, size: int) -> list[list[Any]]:
        import torch

        batches = []
        for first in range(0, len(rows), size):
            part = piece(self.pool, rows[first : first + size])
            ends = np.array(part.layout.ends())
            nodes = self.pool.derive(centralities)["nodes"][part.nodes]
            arrays = nodes, np.hstack([ends, ends[::-1]]), part.owners, self.labels[part.graphs] * 1
            batches.append([torch.as_tensor(array, device=self.device) for array in arrays])
        return batches
