"""Running the trained network with LiteRT, which starts much faster than TensorFlow."""

import math
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

NETWORK_PATH = Path(__file__).with_name("network.tflite")
DB_PER_LOGIT = 10 / math.log(10)


class LiteNetwork:
    """The trained network and its calibrated threshold, read from the LiteRT file at `path`."""

    def __init__(self, path: Path = NETWORK_PATH) -> None:
        # A delegate would not speed up so small a network, and it prints a message.
        interpreter = Interpreter(
            model_content=path.read_bytes(),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self.runner = interpreter.get_signature_runner()

    def score_candidates(self, features: np.ndarray, turn_count: float) -> tuple[np.ndarray, float]:
        """Score the candidates of one segment.

        Args:
            features: The result of `compute_features`.
            turn_count: The segment's duration in turns of the shaft.

        Returns:
            The evidence, of shape (faults, candidates), and the threshold for one channel of this
            duration. Both are in dB. Evidence is the odds that a part is damaged, whatever the
            state of the other parts.
        """
        outputs = self.runner(features=features[None].astype(np.float32))
        threshold = np.interp(math.log(turn_count), outputs["log_turns"], outputs["thresholds"])
        return DB_PER_LOGIT * outputs["logits"][0], float(threshold)
