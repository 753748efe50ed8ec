"""A study's graphs: the pool that it started with and the parts added since, or its window."""

import uuid
from typing import TYPE_CHECKING

import numpy as np

from downselect.base.errors import InputError
from downselect.base.records import nest, part
from downselect.fidelity import COMPUTED_COST
from downselect.graphs import archive
from downselect.graphs.pool import Pool
from downselect.storage.folder import Folder
from downselect.storage.store import ArrayGroup
from downselect.study.window import Window

if TYPE_CHECKING:
    import networkx as nx

FIRST_PART = "pool/0"


class Candidates:
    """The graphs that a study can choose from.

    Models see the stored pool, which is the same in every process. Evaluators get the user's own
    graphs where this process has them, because a store keeps objects, such as enums, as text.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._joined: dict[int, Pool] = {}
        self._originals: list[Pool] = []
        self._windows: dict[str, Window] = {}  # the latest, by the name that the store has for it

    @property
    def first(self) -> Pool:
        return self._folder.get_pool(FIRST_PART)

    @property
    def pool(self) -> Pool:
        """All the parts as one pool. The row of a graph that was ever asked for never changes."""
        with self._folder.store.transaction(write=False):
            if self._folder.store.setting("window"):
                return self.window.pool
            parts = self._parts()
            if len(parts) not in self._joined:
                self._joined = {len(parts): parts[0].extended(*parts[1:])}
            return self._joined[len(parts)]

    @property
    def window(self) -> Window:
        """What an open study has in view."""
        store = self._folder.store
        with store.transaction(write=False):
            if not (name := store.setting("window")):
                return Window.on(self.first)
            if name not in self._windows:
                arrays = store.arrays(ArrayGroup.WINDOW)
                pool = Pool(archive.from_arrays(part("pool", arrays)))
                self._windows = {name: Window(pool, arrays["expansions"], arrays["added"])}
            return self._windows[name]

    def put_window(self, window: Window) -> None:
        """Hold the choose lock for this."""
        store, name = self._folder.store, uuid.uuid4().hex
        arrays = window._asdict()
        arrays |= nest("pool", archive.as_arrays(arrays.pop("pool").layout))
        with store.transaction():
            store.set_arrays(ArrayGroup.WINDOW, arrays)
            store.set(window=name)
        self._windows = {name: window}

    def use_originals(self, pool: Pool) -> None:
        """Hand out these graphs in place of the stored ones with the same ids."""
        self._originals.append(pool)

    def add(self, added: Pool) -> None:
        """Append a part. Hold the choose lock for this."""
        self.pool.extended(added)  # which refuses an id that is taken
        store = self._folder.store
        with store.transaction(write=False):
            number = store.setting("pool_parts")
        try:
            self._folder.put_pool(f"pool/{number}", added)
            with store.transaction():
                objects = store.setting("object_attributes") | object_attributes(number, added)
                store.set(pool_parts=number + 1, object_attributes=objects)
        except BaseException:
            self._folder.forget_pool(f"pool/{number}")
            raise
        self.use_originals(added)

    def graph(self, id: str, as_text: bool = False) -> "nx.Graph":
        """The user's graph. With `as_text`, objects among its attributes may come as their text."""
        graph = self._graph(id, as_text)
        graph.graph = {n: v for n, v in graph.graph.items() if not str(n).startswith(COMPUTED_COST)}
        return graph

    def _graph(self, id: str, as_text: bool) -> "nx.Graph":
        for pool in self._originals:
            if (row := pool.find([id])[0]) >= 0:
                return pool.graph(row)
        with self._folder.store.transaction(write=False):
            row = self.pool.rows([id])[0]
            number = np.searchsorted(np.cumsum(list(map(len, self._parts()))), row, "right")
            attribute = self._folder.store.setting("object_attributes").get(str(number))
            if attribute and not as_text:
                raise InputError(
                    f"Graph {id!r} may have Python objects in {attribute}, and the study holds "
                    "only their text. Open the study as ds.Study(problem, path=...) or "
                    "ds.search(problem, path=...), with that graph among the problem's."
                )
            return self.pool.graph(row)

    def _parts(self) -> list[Pool]:
        count = self._folder.store.setting("pool_parts")
        return [self._folder.get_pool(f"pool/{number}") for number in range(count)]


def object_attributes(number: int, pool: Pool) -> dict[str, str]:
    """The entry of the setting `object_attributes` for a part, if it needs one."""
    attribute = pool.layout.object_attribute()
    return {} if attribute is None else {str(number): attribute}
