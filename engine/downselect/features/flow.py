"""What still flows from a directed graph's sources to its sinks when some edges are cut."""

import numpy as np
import scipy.sparse as sparse

from downselect.features.pieces import Piece

_STEPS, _MOST = 64, 1000


def walks(part: Piece, open_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many walks reach each node from a source, and how many go on from it to a sink.

    There is a column for each column of `open_edges`. Sources and sinks are those of the uncut
    graph. Counts stop at 1,000, and walks at 64 steps. Undirected edges carry nothing.
    """
    senders, receivers = (ends[part.one_way] for ends in part.layout.ends())
    count, weights = len(part.nodes), open_edges[part.one_way]
    return _walks(senders, receivers, weights, count), _walks(receivers, senders, weights, count)


def _walks(tails: np.ndarray, heads: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    arriving = sparse.csr_array(
        (np.ones(len(heads)), (heads, np.arange(len(heads)))), (count, len(heads))
    )
    sources = (np.bincount(heads, minlength=count) == 0)[:, None] * np.ones(weights.shape[1])
    counts = sources
    for _ in range(_STEPS):
        counts, before = np.minimum(sources + arriving @ (weights * counts[tails]), _MOST), counts
        if np.array_equal(counts, before):
            break
    return counts
