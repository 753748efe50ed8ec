"""The command line. Commands import what they need when they run, so that it starts at once."""

import os
import signal
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer
from platformdirs import user_cache_path

from downselect.base.errors import DownselectError
from downselect.cli import by_hand, candidates, predicting, running, viewing

_WITHOUT_USER_CODE = {"status", "explain", "families", "tell", "revise"}


def _version(asked: bool) -> None:
    if asked:
        print(version("downselect"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Find the best k of many candidate graphs while evaluating only a few."""


def application() -> typer.Typer:
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for module in (running, candidates, by_hand, viewing, predicting):
        app.add_typer(module.app)
    for entry in entry_points(group="downselect.commands"):
        app.add_typer(entry.load())
    return app


def main() -> None:
    cache = os.environ.get("DOWNSELECT_CACHE") or user_cache_path("downselect")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", os.path.join(cache, "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # A scheduler's polite kill ends a run as cleanly as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if _WITHOUT_USER_CODE.intersection(sys.argv[1:2]):
        by_hand.spare_garbage_collection()
    try:
        application()()
    except (DownselectError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
