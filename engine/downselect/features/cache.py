"""Keeping a pool's features in memory and, for the next process, in `pool.cache_folder`.

A file's name holds a digest of all that the features depend on: the encoder, the code, and the
graphs with their nodes and edges in order. The folder may be deleted at any time.
"""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from downselect.base import arrays, npz, plain
from downselect.base.arrays import DIGEST_LENGTH, digest
from downselect.base.records import Arrays
from downselect.features.encoder import encoder_of
from downselect.graphs import columns, layout
from downselect.graphs.pool import Pool


class Feature:
    """A decorator for a function from a pool to arrays, whose result is worth a file.

    Calling the function still computes it afresh; `pool.derive(function)` uses the cache.
    """

    def __init__(self, compute: Callable[[Pool], Arrays]) -> None:
        functools.update_wrapper(self, compute)
        self.compute = compute

    def __call__(self, pool: Pool) -> Arrays:
        return self.compute(pool)

    def derive_for(self, pool: Pool) -> Arrays:
        # Two studies may share a pool and not an encoder, so the encoder is part of the key.
        return pool.derive(_Entry(self.compute, encoder_of(pool).digest()))


@dataclass(frozen=True)
class _Entry:
    """One feature under one encoder. It reads its file, or else computes and writes it."""

    compute: Callable[[Pool], Arrays]
    encoder_digest: str

    def __call__(self, pool: Pool) -> Arrays:
        if pool.cache_folder is None:
            return self.compute(pool)
        name = self.compute.__name__
        key = digest([self.encoder_digest, _code_digest(), pool.derive(_ordered_digest)])
        path = pool.cache_folder / f"{name}-{key}.npz"
        features: Arrays | None = npz.read(path)
        if features is None:
            features = self.compute(pool)
            _delete_earlier(pool.cache_folder, name)
            npz.write(path, features)
        return features


@functools.cache
def _code_digest() -> str:
    """Of this folder's source, and of the modules that hash and slice graphs for it."""
    own = sorted(Path(__file__).parent.glob("*.py"))
    others = [Path(str(module.__file__)) for module in (arrays, columns, layout, plain)]
    return digest(source.read_text(encoding="utf-8") for source in [*own, *others])


def _ordered_digest(pool: Pool) -> str:
    """Unlike `pool.digests`, this changes with the order of nodes and edges, as features do."""
    held = pool.layout
    parts: list[np.ndarray | str] = [held.directed, held.node_starts, held.edge_starts]
    parts += [held.senders, held.receivers]
    for table in (held.nodes, held.edges, held.graphs):
        parts.append(plain.dumps([[name, column.levels] for name, column in table.items()]))
        parts += [column.data for column in table.values()]
    return digest(parts)


def _delete_earlier(folder: Path, name: str) -> None:
    """Delete this feature's files for other pools or code. Any other file is left alone."""
    ours = re.compile(rf"{name}-[0-9a-f]{{{DIGEST_LENGTH}}}\.npz")
    with suppress(OSError):
        for path in folder.iterdir():
            if ours.fullmatch(path.name):
                path.unlink(missing_ok=True)
