"""Table 3 of the MDCNN paper: how well five wavelets rebuild the signals, at three levels."""

import numpy as np
import pandas as pd
import pywt

from mdcnn_tf.experiments import mdcnn_paper, summaries
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting.output import Output

WAVELETS = ("db2", "bior1.1", "coif2", "haar", "sym2")


def compute_results(options: Options) -> pd.DataFrame:
    recordings = summaries.tabulate_recordings(
        options, options.require_dataset("cwru", "uestc", "paderborn")
    )
    length = options.window or mdcnn_paper.WINDOW
    windows = np.concatenate(
        [
            signal[: len(signal) // length * length].reshape(-1, length)
            for signal in recordings.signal
        ]
    ).astype(float)

    def compute_error(bands: list[np.ndarray], wavelet: str) -> float:
        return np.mean((pywt.waverec(bands, wavelet)[:, :length] - windows) ** 2)

    rows = []
    for wavelet in WAVELETS:
        for level in (1, 2, 3):
            approximation, *details = pywt.wavedec(windows, wavelet, level=level)
            all_bands_error = compute_error([approximation, *details], wavelet)
            approximation_error = compute_error(
                [approximation, *map(np.zeros_like, details)], wavelet
            )
            rows.append(
                {
                    "wavelet": wavelet,
                    "level": level,
                    "all bands": all_bands_error,
                    "a only": approximation_error,
                }
            )
    return pd.DataFrame(rows).assign(data=recordings.data[0])


def write_report(results: pd.DataFrame, output: Output) -> None:
    table = pd.DataFrame({"Wavelet": results.wavelet.unique()})
    for column, template in (("all bands", "{:.1e}"), ("a only", "{:.5f}")):
        for level, rows in results.groupby("level"):
            table[f"{level}-DWT, {column}"] = rows[column].map(template.format).to_numpy()
    note = (
        "With all bands the DWT is exact, so those errors are rounding. 'a only' rebuilds from the "
        "approximation. The paper finds db2 at one level best."
    )
    output.table(table, "MDCNN paper, Table 3: mean squared reconstruction error", results, note)


EXPERIMENT = Experiment("table3", write_report, measure=compute_results)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
