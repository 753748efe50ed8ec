"""A study's encoder: fitted on its first pool when a model first needs it, and kept in a file.

The file lies outside `cache/`, because trained weights only make sense under the encoder that
they were trained with. If it is lost, damaged or outdated, the encoder is fitted again. Networks
then notice whether it has changed, and start afresh if so.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from downselect.base import npz
from downselect.base.records import from_arrays, to_arrays
from downselect.graphs.pool import Pool

if TYPE_CHECKING:
    from downselect.features.encoder import Encoder

ENCODER_FILE = "encoder.npz"
CACHE_FOLDER = "cache"
FORMAT = 1  # raise it whenever a stored encoder would give other features than it did


def visible_pool(
    pool: Pool, first: Pool, features: Mapping[str, Sequence[str] | None], folder: Path | None
) -> Pool:
    """A study's pool as its strategy sees it: only these `features`, under the study's encoder.

    `first` is the pool that the study began with, and `folder` the study's, if it has one. This
    call fits, reads and writes nothing.
    """
    visible = pool.showing(features)
    visible.encoder_source = _StoredEncoder(first.showing(features), folder)
    visible.cache_folder = folder / CACHE_FOLDER if folder else None
    return visible


@dataclass(frozen=True)
class _StoredEncoder:
    first: Pool
    folder: Path | None

    def __call__(self, pool: Pool) -> "Encoder":
        from downselect.features.encoder import Encoder  # loads SciPy, which `status` must not

        if self.folder is None:
            return self.first.derive(Encoder.fit)
        path, header = self.folder / ENCODER_FILE, self._header()
        arrays = npz.read(path) or {}
        encoder = None
        if str(arrays.pop("header", "")) == header:
            encoder = from_arrays(Encoder, arrays)
        if encoder is None:
            encoder = self.first.derive(Encoder.fit)
            npz.write(path, {"header": np.array(header), **to_arrays(encoder)})
        return encoder

    def _header(self) -> str:
        """Tells a file of another format, or one that another study left behind."""
        layout = self.first.layout
        nodes, edges = layout.node_starts[-1], layout.edge_starts[-1]
        counts = f"{len(layout)} graphs, {nodes} nodes, {edges} edges"
        names = [sorted(map(str, table)) for table in (layout.nodes, layout.edges, layout.graphs)]
        return f"Format {FORMAT}, fitted on {counts}, with the attributes {names}"
