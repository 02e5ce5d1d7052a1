"""Recordings for the labs."""

from collections.abc import Sequence

from mdcnn_tf import datasets
from mdcnn_tf.datasets.download import DownloadError
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording


class MissingRecordingsError(InputError):
    """A failed download, which a notebook displays without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython displays instead of the traceback."""
        return [str(self)]


def load(name: str, conditions: Sequence[str], source: str) -> list[Recording]:
    """Call `datasets.load`, and reword the error of a failed download for a notebook."""
    try:
        return datasets.load(name, conditions, source)
    except DownloadError as error:
        reason, cache_directory = error.args
        raise MissingRecordingsError(
            f"The recordings are missing: {reason}\n"
            'To work without them, set SOURCE = "simulated" near the top of this notebook, and run '
            "the cells again. If you have the official files, set SOURCE to their directory, or "
            f"copy them into {cache_directory}."
        ) from None
