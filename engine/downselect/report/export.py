"""The best designs as files for other programs."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.base.files import safe_name
from downselect.formats import sheets
from downselect.formats.jsonl import line

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_INDEX = "files.csv"


def export(result: "Result", folder: Path, count: int | None = None) -> list[Path]:
    """Write top.jsonl and the problem's own files, in the place of the last export there."""
    lines, texts, owners = [], {}, {}
    for rank, id in enumerate(result.top["id"][:count], 1):
        graph, outcome = result.graph(id), result.outcome(id)
        by_suffix = result.problem.export(graph, outcome) if result.problem.export else {}
        for suffix, text in by_suffix.items():
            name = f"{rank:03}-{safe_name(id)}{suffix}"
            if Path(name).name != name:
                raise InputError(f"export gave {suffix!r}, which is not the end of a file's name.")
            texts[name], owners[name] = text, id
        graph.graph.update(outcome, id=id)
        lines.append(line(graph))
    texts["top.jsonl"], owners["top.jsonl"] = "".join(lines), ""
    files = {name: plain.printable(text).encode() for name, text in texts.items()}
    files[_INDEX] = sheets.frame_bytes(pd.DataFrame(owners.items(), columns=["file", "id"]))
    folder = result.write_files(folder, "export", files)
    return [folder / name for name in texts]
