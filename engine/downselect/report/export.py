"""The best designs as files for other programs."""

from pathlib import Path
from typing import TYPE_CHECKING

from downselect.base.files import replacing, safe_name
from downselect.formats import sheets
from downselect.formats.jsonl import line

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_INDEX = "files.csv"


def export(result: "Result", folder: Path, count: int | None = None) -> list[Path]:
    """Write top.jsonl and the problem's own files, and remove what the last export there wrote."""
    graphs, files = [], {}
    for rank, id in enumerate(result.top["id"][:count], 1):
        graph, outcome = result.graph(id), result.outcome(id)
        for suffix, text in (result.problem.export or (lambda *_: {}))(graph, outcome).items():
            files[f"{rank:03}-{safe_name(id)}{suffix}"] = id, text
        graph.graph.update(outcome, id=id)
        graphs.append(line(graph))
    files["top.jsonl"] = "", "".join(graphs)
    if (folder / _INDEX).exists():
        for _, row in sheets.Sheet(folder / _INDEX, {"file": [], "id": []}, ["file", "id"]).rows:
            (folder / Path(row["file"]).name).unlink(missing_ok=True)
    sheets.write(folder / _INDEX, ["file", "id"], [(name, id) for name, (id, _) in files.items()])
    for name, (_, text) in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return [folder / name for name in files]
