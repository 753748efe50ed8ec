"""Find the best k of many candidate graphs while evaluating only a few."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from downselect.auditing import Audit, audit
    from downselect.classification import Confusion
    from downselect.command import Command
    from downselect.comparing import compare
    from downselect.comparison import Comparison
    from downselect.contract import CONTRACT
    from downselect.errors import DownselectError, Failed, InputError, Retry, Stopped, StorageError
    from downselect.fields import Mesh, mse, plot_field, pmse
    from downselect.history import History, Prior
    from downselect.models.blend import Blend, Committee
    from downselect.models.classifier import Classifier
    from downselect.models.gaussian import GaussianProcess
    from downselect.models.surrogate import FieldSurrogate
    from downselect.pool import Pool
    from downselect.problem import Problem
    from downselect.protocols import Model, Outlook, Proposal, Recall, Scores, State, Strategy
    from downselect.result import Result
    from downselect.runner import search
    from downselect.strategies.default import Likeliest
    from downselect.strategies.guided import Guided
    from downselect.strategies.paper import Paper
    from downselect.study import Study

# Each name is imported on first use, so that `downselect --help` and `status` start at once.
_PUBLIC = {
    "auditing": ("Audit", "audit"),
    "classification": ("Confusion",),
    "command": ("Command",),
    "comparing": ("compare",),
    "comparison": ("Comparison",),
    "contract": ("CONTRACT",),
    "errors": ("DownselectError", "Failed", "InputError", "Retry", "Stopped", "StorageError"),
    "fields": ("Mesh", "mse", "plot_field", "pmse"),
    "history": ("History", "Prior"),
    "models.blend": ("Blend", "Committee"),
    "models.classifier": ("Classifier",),
    "models.gaussian": ("GaussianProcess",),
    "models.surrogate": ("FieldSurrogate",),
    "pool": ("Pool",),
    "problem": ("Problem",),
    "protocols": ("Model", "Outlook", "Proposal", "Recall", "Scores", "State", "Strategy"),
    "result": ("Result",),
    "runner": ("search",),
    "strategies.default": ("Likeliest",),
    "strategies.guided": ("Guided",),
    "strategies.paper": ("Paper",),
    "study": ("Study",),
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'downselect' has no attribute {name!r}")
    return getattr(importlib.import_module(f"downselect.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
