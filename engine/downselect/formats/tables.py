"""A pool as a table of nodes, one of edges and one of graphs: CSV files, or a workbook's sheets."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from downselect.base.errors import InputError
from downselect.formats.attributes import attributes_of
from downselect.formats.cells import DIRECTIONS, FLAGS
from downselect.formats.records import Attributes, Listing, layout_of
from downselect.formats.sheets import Sheet, Source, folded
from downselect.formats.table_sets import ENDS, NODE, Tables, find_sets
from downselect.graphs import arcs, layout
from downselect.graphs.columns import ABSENT
from downselect.graphs.naming import as_name
from downselect.graphs.pool import Pool

_GRAPH = {"graph": ("graph", "graphid", "id")}
_TOTALS = {"graph": ("total", "sum"), "node": ("total",)}  # a node called sum may be an adder
_GEPHI_NAMES = {"Label": "label", "Weight": "weight"}

GraphValues = dict[str, tuple[str, Attributes]]
"""For each id in a table of graphs, the row's place and its attributes."""


def read(path: Path, directed: bool | None = None) -> Pool:
    """`path` is a folder of tables, one of those, or a workbook. `directed` overrules them."""
    sets = [_Set(name, tables) for name, tables in find_sets(path).items()]
    if len(sets) > 1 and any(each.has_graph_column for each in sets):
        names = ", ".join(each.edges.place for each in sets)
        raise InputError(f"{path} holds several pools: {names}. Name a file that holds only one.")
    if len(sets) > 1 and any(each.is_dgl for each in sets):
        raise InputError(
            f"{path} has DGL's tables for several types of node or edge. Join them into one "
            "nodes.csv and one edges.csv, with the type as a column."
        )
    if len(sets) == 1:
        sets[0].check_graphs_are_apart()
    is_dgl = all(each.is_dgl for each in sets)
    unused = graph_values([each.graphs for each in sets if each.graphs], vectors=is_dgl)
    built = layout_of((record for each in sets for record in each.records(directed, unused)), path)
    if unused:
        id, (place, _) = next(iter(unused.items()))
        table = (sets[0].nodes or sets[0].edges).place if len(sets) == 1 else "the other tables"
        raise InputError(f"{place}: graph {id!r} has no row in {table}.")
    return Pool(arcs.settled(built, directed) if is_dgl else built)


def graph_values(tables: Iterable[Source], vectors: bool = False) -> GraphValues:
    values: GraphValues = {}
    for source in tables:
        sheet = Sheet(source, _GRAPH, keys=_GRAPH)
        rows = zip(sheet.places, attributes_of(sheet, _GRAPH, vectors), strict=True)
        for id, (place, attributes) in zip(_names(sheet, "graph"), rows, strict=True):
            if id in values:
                raise InputError(f"{place}: the id {id!r} is repeated; ids must differ.")
            values[id] = place, attributes
    return values


def _names(sheet: Sheet, column: str) -> list[str]:
    """The cells of a column that names graphs or nodes. They stay text."""
    names = list(map(str, sheet.cells(column)))
    if "" in names:
        raise InputError(f"{sheet.places[names.index('')]}: the {column} is blank.")
    is_total = bool(names) and names[-1].lower() in _TOTALS.get(column, ())
    if is_total and (column == "graph" or "graph" not in sheet.columns):
        raise InputError(
            f"{sheet.places[-1]} looks like a row of totals. Delete it, or rename that {column}."
        )
    return names


def _edge_sheet(source: Source, nodes: Sheet | None) -> Sheet:
    """The table of edges, whose column `id` may name each edge's graph or the edge itself.

    It names the graph if the nodes have a column of graphs. Without a table of nodes, it does if
    its values repeat.
    """
    keys = [*ENDS, "graph"]
    if nodes and "graph" in nodes.columns:
        return Sheet(source, _GRAPH | ENDS, keys)
    sheet = Sheet(source, ENDS, keys, optional={"graph": ("graph", "graphid")})
    ids = (sheet.cells(name) for name in sheet.columns if folded(name) == "id")
    if not nodes and any(map(_repeats, ids)):
        return Sheet(source, _GRAPH | ENDS, keys)
    return sheet


def _repeats(cells: list[str]) -> bool:
    """Whether a column is filled in and has some value twice, as a column of graphs would."""
    return all(cells) and len(set(cells)) < len(cells)


def _directions(edges: Sheet) -> tuple[str | None, list[bool]]:
    """The column of directions, such as Gephi's Type, and whether each edge is one-way."""
    for column in edges.columns:
        if folded(column) in ("type", "direction", "directed"):
            words = FLAGS | DIRECTIONS if folded(column) == "directed" else DIRECTIONS
            cells = list(map(str.lower, edges.cells(column)))
            odd = [row for row, cell in enumerate(cells) if cell not in words]
            if cells and not odd:
                return column, [words[cell] for cell in cells]
            # A type or a direction may be something else altogether, such as "pipe" or "north".
            if len(odd) < len(cells) or (folded(column) == "directed" and any(cells)):
                raise InputError(
                    f"{edges.places[odd[0]]}: {column} must be one of {', '.join(words)}, and not "
                    f"{cells[odd[0]]!r:.60}."
                )
    return None, [False] * len(edges.places)


class _Set:
    """The tables of one pool. Without a column of graphs they are one graph, as Gephi's are."""

    def __init__(self, name: str, tables: Tables) -> None:
        self._name, self.graphs = name, tables.get("graphs")
        self.nodes = None
        if "nodes" in tables:
            self.nodes = Sheet(tables["nodes"], NODE, ["node", "graph"], optional=_GRAPH)
        self.edges = _edge_sheet(tables["edges"], self.nodes)
        self.has_graph_column = "graph" in self.edges.columns
        if self.nodes and self.has_graph_column and "graph" not in self.nodes.columns:
            raise InputError(f"{self.nodes.place} needs the columns graph and node.")
        for sheet in filter(None, (self.nodes, self.edges)):
            # Under just source and target, such a row may be an edge between nodes so named.
            if sheet.repeated_headers and set(sheet.columns) <= {*ENDS, *NODE}:
                raise InputError(
                    f"{sheet.repeated_headers[0]} repeats the header. Delete it, or if it names "
                    "nodes, add a column graph."
                )
        self._direction_column, self._one_way = _directions(self.edges)
        has_dgl_names = folded(self.edges.spelling["source"]) == "srcid"
        self.is_dgl = has_dgl_names and not self._direction_column

    def check_graphs_are_apart(self) -> None:
        """Refuse to merge graphs into one because their column has a name such as `design`."""
        if self.has_graph_column:
            return
        sheet, key = (self.nodes, "node") if self.nodes else (self.edges, "source")
        for column, cells in sheet.before(key):
            if column != self._direction_column and _repeats(cells):
                raise InputError(
                    f"{sheet.place} has no column graph. If {column!r} names the graphs, call it "
                    f"graph. If all rows are of one graph, move it after the column {key}."
                )

    def records(self, directed: bool | None, values: GraphValues) -> Iterator[layout.Record]:
        """The graphs. Each takes its own row out of `values`."""
        listings = self._listings()
        one_way: dict[str, list[bool]] = defaultdict(list)
        rows = zip(self._edge_rows(), self._attributes(self.edges), self._one_way, strict=True)
        for (_, id, source, target), attributes, is_one_way in rows:
            listings[id].add_edge(source, target, attributes)
            one_way[id].append(is_one_way)
        has_one_way_edge = any(self._one_way)
        for id, listing in listings.items():
            _, listing.graph = values.pop(id, ("", {}))
            stated = _stated_direction(listing)
            if self.is_dgl:  # its rows stay arcs, for `read` to pair with their mirror images
                is_directed = True
            elif directed is not None:
                is_directed = directed
            elif self._direction_column and listing.edges:
                is_directed = listing.settle_direction(one_way[id])
            else:
                is_directed = has_one_way_edge if stated is None else stated
            yield _with_keys(listing.record(is_directed), listing)

    def _listings(self) -> dict[str, Listing]:
        """Each graph with its nodes. Without a table of those, they are the ends of its edges."""
        rows: Iterable[tuple[str, str, Attributes]]
        if sheet := self.nodes:
            rows = zip(
                self._ids(sheet), _names(sheet, "node"), self._attributes(sheet), strict=True
            )
        else:
            rows = self._ends_as_nodes()
        listings: dict[str, Listing] = {}
        place = (self.nodes or self.edges).place
        for id, name, attributes in rows:
            if id not in listings:
                listings[id] = Listing(place, id)
            listings[id].add_node(name, attributes)
        known = {id: set(listing.names) for id, listing in listings.items()}
        for row, id, *both in self._edge_rows():
            if id not in known:
                raise InputError(f"{row}: graph {id!r} has no row in {place}.")
            for name in both:
                if name not in known[id]:
                    raise InputError(f"{row}: graph {id!r} has no node {name!r} in {place}.")
        return listings

    def _edge_rows(self) -> Iterator[tuple[str, str, str, str]]:
        """Each edge's place, graph, source and target."""
        sources, targets = _names(self.edges, "source"), _names(self.edges, "target")
        return zip(self.edges.places, self._ids(self.edges), sources, targets, strict=True)

    def _ends_as_nodes(self) -> list[tuple[str, str, Attributes]]:
        """Rows for a table of nodes. A slip in an edge would make up a node, so it is refused."""
        names: dict[tuple[str, str], str] = {}
        for place, id, source, target in self._edge_rows():
            if not names and source == target and not any(map(str.isalnum, source)):
                raise InputError(f"{place} looks like a row of units. Delete it.")
            for name in (source, target):
                if (other := names.setdefault((id, _likeness(name)), name)) != name:
                    raise InputError(
                        f"{place}: {name!r} may be the node {other!r}. Write them alike, or list "
                        "both in a table of nodes."
                    )
        return [(id, name, {}) for (id, _), name in names.items()]

    def _ids(self, sheet: Sheet) -> list[str]:
        return _names(sheet, "graph") if self.has_graph_column else [self._name] * len(sheet.places)

    def _attributes(self, sheet: Sheet) -> list[Attributes]:
        skip = {"graph", *(ENDS if sheet is self.edges else NODE)}
        if not self._direction_column:
            return attributes_of(sheet, skip, self.is_dgl)
        if sheet is self.edges:
            skip |= {self._direction_column, "Id"}  # Gephi numbers its edges
        rows = attributes_of(sheet, skip)
        return [{_GEPHI_NAMES.get(name, name): value for name, value in r.items()} for r in rows]


def _likeness(name: str) -> str:
    """Text that is the same for Pump and pump, for 1 and 1.0, and for both encodings of é."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".0")


def _stated_direction(listing: Listing) -> bool | None:
    """Whether the column `directed` of the table of graphs says that this graph is."""
    for name, value in listing.graph.items():
        if folded(name) == "directed":
            if (word := str(value).lower()) not in FLAGS:
                raise InputError(f"Graph {listing.id!r}: {name} is true or false, not {value!r}.")
            return FLAGS[word]
    return None


def _with_keys(record: layout.Record, listing: Listing) -> layout.Record:
    """In a multigraph, the column `key` tells parallel edges apart, as networkx writes it."""
    if not record.multigraph or not any("key" in edge for edge in listing.edges):
        return record
    listing.keys = [as_name(edge.pop("key", ABSENT)) for edge in listing.edges]
    return listing.record(record.directed)
