"""SPICE netlists: a file for each circuit.

No library reads their structure without a simulator and across dialects, so this package does.
`cards` splits the text, `deck` gathers the definitions, `elements` reads one element, and
`circuits` makes the graph.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from downselect.base.errors import InputError
from downselect.formats.opening import files_in, files_of, read_text, stem_of, suffix_of
from downselect.formats.records import layout_of
from downselect.formats.sheets import sources
from downselect.formats.spice.circuits import listings
from downselect.formats.spice.deck import Deck, Includes, included_files
from downselect.formats.table_sets import SUFFIXES as TABLE_SUFFIXES
from downselect.formats.tables import GraphValues, graph_values
from downselect.graphs import layout
from downselect.graphs.pool import Pool

SUFFIXES = (".cir", ".sp", ".spice", ".spi", ".net", ".ckt", ".cdl")


def read(path: Path, ignore: str | Sequence[str] = (), includes: bool = True) -> Pool:
    """`path` is a netlist, or a folder of them with perhaps a graphs.csv of their metrics.

    `ignore` names elements to leave out, such as a test bench's. `includes` says to read .include.
    """
    files = files_of(path, SUFFIXES)
    texts = {file: read_text(file) for file in files}
    if len(files) > 1:  # one that another includes is no circuit of its own
        included = {each for file in files for each in included_files(texts[file], file.parent)}
        files = [file for file in files if file.resolve() not in included]
    unused_metrics = _metrics(files_in(path)) if path.is_dir() else {}
    names = ignore.replace(",", " ").split() if isinstance(ignore, str) else ignore
    ignored, libraries = {str(name).lower() for name in names}, Includes(includes)
    met: set[str] = set()

    def records() -> Iterator[layout.Record]:
        for file in files:
            for listing in listings(Deck(file, texts[file], libraries), ignored, met):
                _, metrics = unused_metrics.pop(listing.id, ("", {}))
                listing.graph = {**metrics, **listing.graph}
                yield listing.record(directed=False)

    pool = Pool(layout_of(records(), path))
    if unused_metrics:
        id, (place, _) = next(iter(unused_metrics.items()))
        raise InputError(f"{place}: there is no netlist called {id!r}.")
    if missing := ignored - met:
        raise InputError(f"{path} has no element {min(missing).upper()} for the option ignore.")
    return pool


def _metrics(files: list[Path]) -> GraphValues:
    """The rows of the folder's table of graphs."""
    tables = [f for f in files if stem_of(f).lower() == "graphs" and suffix_of(f) in TABLE_SUFFIXES]
    return graph_values(source for file in tables for source in sources(file))
