"""Overlaps the production of items with their use."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetch[T](iterator: Iterator[T]) -> Iterator[T]:
    """Yield from an endless iterator, and compute each next item in another thread meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(next, iterator)
        while True:
            item = future.result()
            future = thread.submit(next, iterator)
            yield item
