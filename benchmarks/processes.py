"""Runs each library in separate processes, because these libraries fix their settings on import."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from statistics import mean
from typing import Any
from unittest.mock import patch


def call_by_name(function: str, *arguments: Any) -> Any:
    module, name = function.split(".")
    return getattr(import_module(module), name)(*arguments)


class ProcessGroup:
    """Processes that all do the same work at the same time."""

    def __init__(self, count: int, **environment: str) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.processes = [ProcessPoolExecutor(1, spawn) for _ in range(count)]
        with patch.dict(os.environ, environment):  # a process starts with its first task
            self("math.sqrt", 0)

    def __call__(self, function: str, *arguments: Any) -> float:
        """Call "module.function" in every process, and return the mean result."""
        futures = [process.submit(call_by_name, function, *arguments) for process in self.processes]
        return mean(future.result() or 0 for future in futures)
