"""Script files: a digest that passes over comments, and the other scripts that one uses."""

import ast
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

SUFFIXES = (".py", ".sh", ".bash", ".awk", ".pl", ".R", ".jl", ".tcl", ".m", ".js")
# Larger files are data or compiled programs, whose bytes count. Parsing them would only take time.
MAX_SCRIPT_BYTES = 2**22
# Each is looked at before every evaluation, so their number is bounded.
MAX_HELPERS = 200
_HASH_COMMENTED = (".sh", ".bash", ".awk", ".pl", ".R", ".jl", ".tcl")
# A "# " after a space starts a comment, unless a quote follows, which may mean it is inside one.
_COMMENT = re.compile(rb"^\s*#( .*)?$|\s+# [^'\"]*$")


def file_fingerprint(path: Path) -> str:
    """A digest of a file. In Python, and in scripts with # comments, comments do not count."""
    text = _script_text(path)
    if text is None:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "blake2b").hexdigest()
    if path.suffix == ".py":
        text = _python_code(text)
    elif path.suffix in _HASH_COMMENTED or text.startswith(b"#!"):
        lines = (_COMMENT.sub(b"", line).rstrip() for line in text.splitlines())
        text = b"\n".join(filter(None, lines))
    return hashlib.blake2b(text).hexdigest()


def is_script(name: str) -> bool:
    return name.endswith(SUFFIXES) and os.path.isfile(name)


def with_helpers(files: Iterable[Path]) -> list[Path]:
    """These files, and the scripts that they import or call, and so on.

    A helper is a script that a word of the text names: by its path, or, in the same folder and
    language, by its name alone.
    """
    found = list(dict.fromkeys(files))
    for path in found:  # which grows meanwhile
        text = (_script_text(path) or b"").decode(errors="replace")
        for word in sorted(set(re.findall(r"[\w./-]{1,200}", text))):
            parts = [word.replace(".", "/").lstrip("/"), word.partition(".")[0]]
            names = [word, word.rpartition("/")[2], *(part + path.suffix for part in parts)]
            for helper in (path.parent / name for name in names):
                if is_script(str(helper)) and helper not in found and len(found) < MAX_HELPERS:
                    found.append(helper)
    return found


def _script_text(path: Path) -> bytes | None:
    if path.stat().st_size > MAX_SCRIPT_BYTES:
        return None
    text = path.read_bytes()
    return text if path.suffix in SUFFIXES or text.startswith(b"#!") else None


def _python_code(source: bytes) -> bytes:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return source
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree).encode(errors="backslashreplace")
