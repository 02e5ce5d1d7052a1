"""The .tflite file: a LiteRT model, followed by a zip archive that contains the model's metadata.

LiteRT appends its own metadata to a model in the same way.
"""

import hashlib
import json
import queue
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mdcnn_tf import backend
from mdcnn_tf.diagnosis.metadata import ModelMetadata, deserialize_metadata
from mdcnn_tf.diagnosis.saved_model import get_output_names, open_model_archive

WINDOWS_PER_THREAD = 256  # for fewer windows, starting another interpreter costs more than it saves


def write_lite_model(path: Path, flatbuffer: bytes, metadata: ModelMetadata) -> None:
    """Write a converted model's `flatbuffer` to `path`, and append its metadata and checksum."""
    path.write_bytes(flatbuffer)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("card.json", json.dumps(metadata.serialize()))
        archive.writestr("model.sha256", hashlib.sha256(flatbuffer).hexdigest())


class LiteModel:
    """An open .tflite file. It is a `SavedModel` that runs without TensorFlow."""

    def __init__(self, path: Path) -> None:
        with open_model_archive(path) as archive:
            self.card = deserialize_metadata(json.loads(archive.read("card.json")), path)
            self.flatbuffer = path.read_bytes()[: archive.getinfo("card.json").header_offset]
            if hashlib.sha256(self.flatbuffer).hexdigest().encode() != archive.read("model.sha256"):
                raise ValueError("a checksum fails")
            # Only one thread may use an interpreter at a time, so each call takes an idle one.
            self.idle_interpreters: queue.SimpleQueue[LiteInterpreter] = queue.SimpleQueue()
            self.idle_interpreters.put(LiteInterpreter(self.flatbuffer, self.card))

    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        if len(windows) < 2 * WINDOWS_PER_THREAD:
            return self._run_chunk(windows)
        # One window is too small to parallelise, so each thread processes a chunk of windows.
        thread_count = min(backend.get_core_count(), len(windows) // WINDOWS_PER_THREAD)
        with ThreadPoolExecutor(thread_count) as executor:
            results = executor.map(self._run_chunk, np.array_split(windows, thread_count))
            return tuple(np.concatenate(output) for output in zip(*results, strict=True))

    def _run_chunk(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        try:
            interpreter = self.idle_interpreters.get_nowait()
        except queue.Empty:
            interpreter = LiteInterpreter(self.flatbuffer, self.card)
        outputs = interpreter.run(windows)
        self.idle_interpreters.put(interpreter)
        return outputs


class LiteInterpreter:
    """One LiteRT interpreter, which takes one window at a time."""

    def __init__(self, flatbuffer: bytes, metadata: ModelMetadata) -> None:
        with backend.filter_native_logs():
            self.interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
            self.interpreter.allocate_tensors()
        details = self.interpreter.get_signature_runner().get_output_details()
        output_details = [details[name] for name in get_output_names(metadata)]
        self.input = self.interpreter.tensor(self.interpreter.get_input_details()[0]["index"])
        self.outputs = [self.interpreter.tensor(entry["index"]) for entry in output_details]
        self.shapes = [entry["shape"][1:].tolist() for entry in output_details]

    def run(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the model's outputs, each with one row for each window."""
        results = tuple(np.empty([len(windows), *shape], np.float32) for shape in self.shapes)
        for index, window in enumerate(windows):
            self.input()[0] = window
            self.interpreter.invoke()
            for result, output in zip(results, self.outputs, strict=True):
                result[index] = output()[0]
        return results
