"""The result of an envelope analysis."""

from dataclasses import dataclass

import numpy as np

from mdcnn_tf.signals.envelope.demodulation import Band


@dataclass(frozen=True, eq=False)
class FaultSpectrum:
    """The envelope spectrum in which the evidence for one fault is strongest."""

    source: str  # the name of the recording or channel
    band: Band
    frequencies: np.ndarray  # Hz
    amplitudes: np.ndarray  # of the squared envelope, as multiples of its noise floor
    sideband_spacing: float  # Hz, around the fault's lines; 0 if they have no sidebands


@dataclass(frozen=True, eq=False)
class EnvelopeAnalysis:
    """The damaged parts of a bearing. Each dict has the keys inner, outer, ball and cage."""

    faults: list[str]  # the parts whose evidence exceeds the threshold, strongest first
    evidence: dict[str, float]  # the odds that the part is damaged, in dB
    threshold: float  # in dB, for the numbers of channels and turns that were analysed
    fault_frequencies: dict[str, float]  # Hz: measured for `faults`, calculated for other parts
    rpm: float  # from the tachometer, the shaft's harmonics or the verdict's lines, else as stated
    rpm_range: tuple[float, float] | None  # the tachometer's lowest and highest speed
    spectra: dict[str, FaultSpectrum]

    @property
    def verdict(self) -> str:
        """The strongest of `faults`, or "none"."""
        return self.faults[0] if self.faults else "none"

    @property
    def headline(self) -> str:
        """The verdict and any other damaged parts, as a title."""
        others = f". Also damaged: {', '.join(self.faults[1:])}" if self.faults[1:] else ""
        return f"Verdict: {self.verdict}{others}"

    @property
    def probabilities(self) -> dict[str, float]:
        """The evidence as probabilities. The parts are independent, so their sum can exceed 1."""
        return {fault: 1 / (1 + 10 ** (-odds / 10)) for fault, odds in self.evidence.items()}

    @property
    def scores(self) -> dict[str, float]:
        """Each part's margin in dB over the threshold and all other parts."""
        return {
            fault: odds - max(self.threshold, *(x for k, x in self.evidence.items() if k != fault))
            for fault, odds in self.evidence.items()
        }

    @property
    def strongest_part(self) -> str:
        """The part with the most evidence, even if it is below the threshold."""
        return max(self.evidence, key=self.evidence.__getitem__)

    @property
    def band(self) -> Band:
        """The band in which the evidence is strongest."""
        return self.spectra[self.strongest_part].band

    @property
    def source(self) -> str:
        """The recording or channel in which the evidence is strongest."""
        return self.spectra[self.strongest_part].source

    @property
    def frequencies(self) -> np.ndarray:
        """The frequencies of `spectrum`, in Hz."""
        return self.spectra[self.strongest_part].frequencies

    @property
    def spectrum(self) -> np.ndarray:
        """The envelope spectrum of `band`, as multiples of its noise floor."""
        return self.spectra[self.strongest_part].amplitudes
