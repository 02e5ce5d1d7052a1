"""Training rates beside PyTorch's and plain Keras's, with every core busy. Prints them as JSON."""

import json
import sys
from typing import Any

import loky
from processes import ProcessGroup

ROUND_COUNT = 2  # the libraries alternate, and the best round of each counts
SECONDS_PER_ROUND = 3
# Unless --full is given, runs end after these epoch counts, so their fixed costs weigh more.
EPOCH_COUNTS = {"mdcnn": 3, "wdcnn": 4, "mlkdce-pbilstm": 2, "robust": 4}


def main(data: str | None, is_full: bool) -> dict[str, dict[str, float]]:
    core_count = loky.cpu_count()
    our_group = ProcessGroup(core_count, OMP_NUM_THREADS="1")
    torch_group = ProcessGroup(core_count, OMP_NUM_THREADS="1")
    keras_groups = [ProcessGroup(1), ProcessGroup(1, TF_ENABLE_ONEDNN_OPTS="1")]
    our_group("keras_training.start_backend")

    def measure_after_warmup(group: ProcessGroup, function: str, *arguments: Any) -> float:
        group(function, *arguments, 0)  # compiles or traces
        return group(function, *arguments, SECONDS_PER_ROUND)

    def measure_other(name: str) -> float:
        if name == "robust":
            function = "keras_training.measure_plain_fit"
            return max(measure_after_warmup(g, function, name) for g in keras_groups) / core_count
        function = "torch_training.measure_steps"
        return max(
            measure_after_warmup(torch_group, function, name, 12, is_compiled)
            for is_compiled in (False, True)
        )

    rates = {}
    for name, epoch_count in EPOCH_COUNTS.items():
        print(f"timing {name}", file=sys.stderr)
        rounds = [
            {
                "other": measure_other(name),
                "steps": measure_after_warmup(our_group, "keras_training.measure_steps", name),
                "run": our_group(
                    "keras_training.measure_run", name, data, seed, None if is_full else epoch_count
                ),
            }
            for seed in range(ROUND_COUNT)
        ]
        rates[name] = {side: max(rates[side] for rates in rounds) for side in rounds[0]}
    return rates


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1] or None, sys.argv[2] == "True")))
