"""A folder with a GraphML file for each graph."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx

from downselect.base import progress
from downselect.base.errors import InputError
from downselect.base.files import reading
from downselect.graphs import layout
from downselect.graphs.pool import Pool, record_of


def read(path: Path) -> Pool:
    found = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [f for f in found if f.suffix.lower() == ".graphml" and not f.name.startswith(".")]
    return Pool(layout.build(map(_record, progress.track(files, "Reading GraphML")), str(path)))


def _record(file: Path) -> layout.Record:
    try:
        with reading(file):
            graph = nx.read_graphml(file)
    except InputError:
        raise
    except (ParseError, nx.NetworkXError, ValueError, KeyError) as error:
        raise InputError(f"{file} is not GraphML: {error}.") from error
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        defaults = graph.graph.pop(f"{kind}_default", {})
        for *_, data in items:
            data.update(defaults | data)
    for *_, data in graph.edges(data=True):
        data.pop("id", None)  # the element's own id, which networkx adds
    return record_of(graph, str(file), file.stem)
