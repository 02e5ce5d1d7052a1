"""Envelope analysis: naming a bearing's damaged parts, with no training on the machine.

docs/envelope.md explains the method and its terms, such as line, order and sideband.

spectra.py computes envelope spectra, with the shaft's angle from tachometer.py or drift.py.
candidates.py finds the sets of lines that each fault could have caused, features.py describes
them, and a small network scores them (lite_network.py). analysis.py applies these steps to every
channel, checks the stated speed (shaft.py) and returns the result (result.py).
"""

from mdcnn_tf.signals.envelope.analysis import analyse
from mdcnn_tf.signals.envelope.demodulation import envelope_spectrum
from mdcnn_tf.signals.envelope.result import EnvelopeAnalysis

__all__ = ["EnvelopeAnalysis", "analyse", "envelope_spectrum"]
