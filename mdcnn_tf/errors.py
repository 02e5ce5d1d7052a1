"""The exception for invalid input, and its handling in the command-line programs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

OUT_OF_MEMORY = (
    "out of memory. Close other programs, or use shorter recordings, fewer --workers, a smaller "
    "--window or a smaller --batch-size."
)


class InputError(ValueError):
    """An error that the user can correct. The message names the file and the cause."""


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether Python, NumPy, TensorFlow or JAX raised `error` for a failed allocation."""
    # By name, because importing those libraries would itself need memory.
    description = f"{type(error).__name__} {error}"
    markers = ("ResourceExhaustedError", "RESOURCE_EXHAUSTED", "std::bad_alloc")
    return isinstance(error, MemoryError) or any(marker in description for marker in markers)


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Exit with a one-line message on invalid input, an I/O error, lack of memory or Ctrl-C."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(f"error: {OUT_OF_MEMORY}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
