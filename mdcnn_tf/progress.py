"""Logs the progress of a long training."""

import logging
from time import monotonic

LOG_INTERVAL_SECONDS = 60

log = logging.getLogger(__name__)


class ProgressLogger:
    """Logs the finished epoch and the remaining time, at most once a minute.

    Args:
        label: The text that starts each message.
        epoch_count: The planned number of epochs.
        may_stop_early: Whether the training can end before `epoch_count`.
    """

    def __init__(self, label: str, epoch_count: int, may_stop_early: bool = False) -> None:
        self.label = label
        self.epoch_count = epoch_count
        self.may_stop_early = may_stop_early
        self.epoch_start_time = self.last_log_time = monotonic()
        self.is_first_epoch = True

    def begin_epoch(self) -> None:
        self.epoch_start_time = monotonic()

    def end_epoch(self, epoch_index: int) -> None:
        end_time = monotonic()
        remaining_count = self.epoch_count - epoch_index - 1
        if remaining_count and end_time - self.last_log_time > LOG_INTERVAL_SECONDS:
            self.last_log_time = end_time
            duration = format_duration((end_time - self.epoch_start_time) * remaining_count)
            # The first epoch includes the compilation, so the later ones are shorter.
            bound = "at most" if self.may_stop_early or self.is_first_epoch else "about"
            position = f"epoch {epoch_index + 1} of {self.epoch_count}"
            log.info(f"  {self.label}: {position}, {bound} {duration} left")
        self.is_first_epoch = False


def format_duration(seconds: float) -> str:
    """Return a duration as short text, such as "45 s", "12 min" or "1.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
