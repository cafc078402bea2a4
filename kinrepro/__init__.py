"""Reproduction notebooks for facial action unit research, and the commands' Python functions."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from kinrepro.core.source_tracking import install_import_hook

if TYPE_CHECKING:
    from kinrepro.api.agree import agree
    from kinrepro.api.code import code
    from kinrepro.api.sheets import draft_sheet, validate
    from kinrepro.api.synthesize import synthesize
    from kinrepro.api.track import track
    from kinrepro.api.train import train
    from kinrepro.core.cache import cache_usage, clear_cache
    from kinrepro.core.cluster import cluster
    from kinrepro.core.errors import UserError
    from kinrepro.core.settings import load_settings
    from kinrepro.pipeline.simulation import simulate_families, simulate_infants
    from kinrepro.runner.checking import check
    from kinrepro.runner.reproduction import forecast, reproduce

# Each module is imported on first access, so that a command imports only the libraries that it uses.
_EXPORT_MODULES = {
    "UserError": "core.errors",
    "agree": "api.agree",
    "cache_usage": "core.cache",
    "check": "runner.checking",
    "clear_cache": "core.cache",
    "cluster": "core.cluster",
    "code": "api.code",
    "draft_sheet": "api.sheets",
    "forecast": "runner.reproduction",
    "load_settings": "core.settings",
    "reproduce": "runner.reproduction",
    "simulate_families": "pipeline.simulation",
    "simulate_infants": "pipeline.simulation",
    "synthesize": "api.synthesize",
    "track": "api.track",
    "train": "api.train",
    "validate": "api.sheets",
}
__all__ = [
    "UserError", "agree", "cache_usage", "check", "clear_cache", "cluster", "code", "draft_sheet", "forecast",
    "load_settings", "reproduce", "simulate_families", "simulate_infants", "synthesize", "track", "train",
    "validate",
]  # fmt: skip

# Idle threads of OpenBLAS and OpenMP would busy-wait, and take a core from the active threads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
install_import_hook()


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'kinrepro' has no attribute '{name}'")
    return getattr(importlib.import_module(f"kinrepro.{_EXPORT_MODULES[name]}"), name)
