"""Pool files."""

from pathlib import Path
from typing import Any

from downselect.formats import jsonl
from downselect.pool import Pool


def read_pool(path: Path, **options: Any) -> Pool:
    return jsonl.read(path)
