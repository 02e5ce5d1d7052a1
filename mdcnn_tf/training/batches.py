"""Plans the batches of each epoch with NumPy, and loads a planned batch on the device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training.augmentation import augment_windows
from mdcnn_tf.training.prefetching import prefetch
from mdcnn_tf.training.recipes import Recipe
from mdcnn_tf.training.sample_buffer import SampleBuffer

# The "labels" of several steps, with their windows' "starts" or their augmented "samples". The
# first two axes of each array are the step and the batch's row.
Plan = dict[str, np.ndarray]

SAMPLES_PER_CHUNK = 2**20  # that are augmented together
MAX_SAMPLES_PER_PLAN = 2**22


@dataclass(frozen=True)
class Batches:
    """An endless series of batches. The windows are shuffled again for each pass over them."""

    windows: Windows
    recipe: Recipe
    step_count: int  # in one epoch
    seed: int
    first_epoch: int = 0  # above 0 if an interrupted training resumes
    unlabeled: Windows | None = None  # if given, these are the second half of each batch

    @property
    def window_sets(self) -> list[Windows]:
        return [self.windows] if self.unlabeled is None else [self.windows, self.unlabeled]

    @property
    def is_static(self) -> bool:
        """Whether every pass has the same windows, so that features need computing only once."""
        return not self.recipe.augment and self.unlabeled is None

    @property
    def plans_per_epoch(self) -> int:
        """The number of equal parts of an epoch. It is 1 unless the plans hold samples."""
        batch_sample_count = self.recipe.batch_size * self.windows.length
        max_steps = max(1, MAX_SAMPLES_PER_PLAN // batch_sample_count)
        steps = max(n for n in range(1, max_steps + 1) if self.step_count % n == 0)
        return self.step_count // steps if self.recipe.augment else 1

    def generate_orders(self, set_index: int = 0) -> Iterator[np.ndarray]:
        """Yield each epoch's indices into one of `window_sets`, with one row for each step."""
        rng = np.random.default_rng(self.seed + set_index)
        size = self.step_count * self.recipe.batch_size
        orders = _generate_indices(len(self.window_sets[set_index]), size, rng)
        return (x.reshape(self.step_count, -1) for x in islice(orders, self.first_epoch, None))

    def generate_plans(self, buffer: SampleBuffer | None) -> Iterator[Plan]:
        """Yield `plans_per_epoch` plans for each epoch. `buffer` is from `create_buffer`."""
        streams = [
            self._plan_starts(index, buffer) if buffer else self._plan_samples(index)
            for index in range(len(self.window_sets))
        ]
        return prefetch(map(_merge_domains, *streams))

    def _plan_starts(self, set_index: int, buffer: SampleBuffer) -> Iterator[Plan]:
        windows = self.window_sets[set_index]
        starts = buffer.get_starts(windows)
        for order in self.generate_orders(set_index):
            yield {"starts": starts[order], "labels": windows.labels[order]}

    def _plan_samples(self, set_index: int) -> Iterator[Plan]:
        # Skipped batches are augmented too, so that later ones get the same random numbers.
        batches = islice(self._augment_batches(set_index), self.first_epoch * self.step_count, None)
        for steps in batched(batches, self.step_count // self.plans_per_epoch):
            samples, labels = map(np.stack, zip(*steps, strict=True))
            yield {"samples": samples, "labels": labels}

    def _augment_batches(self, set_index: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        windows = self.window_sets[set_index]
        rng = np.random.default_rng(self.seed + set_index)
        batch_size = self.recipe.batch_size
        batch_count = max(1, SAMPLES_PER_CHUNK // (batch_size * windows.length))
        for indices in _generate_indices(len(windows), batch_count * batch_size, rng):
            samples = np.split(augment_windows(windows[indices], rng), batch_count)
            yield from zip(samples, np.split(windows.labels[indices], batch_count), strict=True)


def create_buffer(stack: Sequence[Batches]) -> tuple[SampleBuffer | None, Tensor | None]:
    """Return the recordings and their copy on the device, unless the windows are augmented."""
    if stack[0].recipe.augment:
        return None, None
    buffer = SampleBuffer(windows for batches in stack for windows in batches.window_sets)
    return buffer, buffer.create_tensor()


def load_windows(recordings: Tensor | None, step_plan: Plan, length: int) -> Tensor:
    """Return one step's windows of `length` samples. `recordings` is from `create_buffer`."""
    if "samples" in step_plan:
        return step_plan["samples"]
    indices = step_plan["starts"][:, None] + np.arange(length, dtype=np.int32)
    return ops.take(recordings, indices, axis=0)


def _generate_indices(
    window_count: int, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    order = np.empty(0, np.int32)
    while True:
        while len(order) < size:
            order = np.concatenate([order, rng.permutation(window_count)], dtype=np.int32)
        yield order[:size]
        order = order[size:]


def _merge_domains(plan: Plan, unlabeled: Plan | None = None) -> Plan:
    if unlabeled:
        unlabeled["labels"][:] = 0  # the loss ignores these
        plan = {name: np.hstack([plan[name], unlabeled[name]]) for name in plan}
    return plan | {"labels": plan["labels"].astype(np.int32)}
