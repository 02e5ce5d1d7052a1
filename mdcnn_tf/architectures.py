"""The registry of models: how to build, train and name them. It imports Keras only to build one."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from mdcnn_tf import user_code
from mdcnn_tf.errors import InputError
from mdcnn_tf.training import recipes
from mdcnn_tf.training.recipes import Recipe

Builder = Callable[..., Any]  # returns a Keras model, an Architecture or an estimator
AUGMENTATION_SUFFIX = "+aug"  # on any model's name, it selects the robust model's recipe
NON_MODEL_FILES = ("layers", "familiarity", "classical")  # in models/, but not a model's name
WEIGHTS_DATASET = "cwru"  # the data set on which the packaged weights were trained


class LazyBuilder:
    """Like `functools.partial`, but it imports the builder, and so Keras, only when it is called.

    Args:
        import_builder: Imports the builder and returns it.
        *args: The builder's first arguments.
        **kwargs: The builder's keyword arguments.
    """

    def __init__(self, import_builder: Callable[[], Builder], *args: Any, **kwargs: Any) -> None:
        self.import_builder = import_builder
        self.args = args
        self.kwargs = kwargs

    def load(self) -> partial:
        """Import the builder, and return it with its arguments bound."""
        return partial(self.import_builder(), *self.args, **self.kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)


def _import_raw_signal() -> Builder:
    from mdcnn_tf.features.inputs import raw_signal

    return raw_signal


def _import_multi_domain() -> Builder:
    from mdcnn_tf.features.inputs import multi_domain

    return multi_domain


def _import_two_resolutions() -> Builder:
    from mdcnn_tf.features.inputs import build_two_resolution_features

    return build_two_resolution_features


def _import_scalogram_image() -> Builder:
    from mdcnn_tf.features.inputs import scalogram_image

    return scalogram_image


def _import_robust() -> Builder:
    from mdcnn_tf.models.robust import robust

    return robust


def _import_mdcnn() -> Builder:
    from mdcnn_tf.models.mdcnn import mdcnn

    return mdcnn


def _import_wdcnn() -> Builder:
    from mdcnn_tf.models.wdcnn import wdcnn

    return wdcnn


def _import_mscnn() -> Builder:
    from mdcnn_tf.models.mscnn import mscnn

    return mscnn


def _import_msffcnn() -> Builder:
    from mdcnn_tf.models.msffcnn import msffcnn

    return msffcnn


def _import_resnet1d() -> Builder:
    from mdcnn_tf.models.resnet1d import resnet1d

    return resnet1d


def _import_random_forest() -> Builder:
    from mdcnn_tf.models.classical import random_forest

    return random_forest


def _import_svm() -> Builder:
    from mdcnn_tf.models.classical import svm

    return svm


def _import_mlkdce_variant(variant: str) -> Builder:
    from mdcnn_tf.models.mlkdce import VARIANTS, mlkdce

    return partial(mlkdce, **VARIANTS[variant])


def _import_dcae() -> Builder:
    from mdcnn_tf.models.dcae import dcae

    return dcae


def _import_reconstruction_error() -> Builder:
    from mdcnn_tf.models.dcae import reconstruction_error

    return reconstruction_error


def _import_bilstm() -> Builder:
    from mdcnn_tf.models.bilstm import bilstm

    return bilstm


def _import_cnn_lstm() -> Builder:
    from mdcnn_tf.models.cnn_lstm import cnn_lstm

    return cnn_lstm


def _import_mscnn_2d() -> Builder:
    from mdcnn_tf.models.mscnn_2d import mscnn_2d

    return mscnn_2d


def _import_lenet5() -> Builder:
    from mdcnn_tf.models.lenet5 import lenet5

    return lenet5


def _import_unlisted_builder(module_name: str) -> Builder:
    return getattr(import_module(f"mdcnn_tf.models.{module_name}"), module_name)


@dataclass(frozen=True)
class Architecture:
    """How to build a model, how to train it, and how to label it.

    Args:
        summary: Its description in `mdcnn models`.
        network: Maps an input size and a class count to a network with logits or a softmax, or
            to a scikit-learn classifier.
        features: Maps a window length to the model that computes the network's inputs.
        pretraining_loss: Maps the network to a model whose output is minimised before training.
        title: Its label in tables and figures. The default is its name.
        colour: A name in reporting/style.py. The default is a colour that the figure does not use.
        window: The window length in samples, or a function of the arguments of `window_for`.
        recipe: Maps a window length to the model's own recipe.
        allows_bfloat16: Whether the scripts use bfloat16 on a processor where it is faster.
        weights_stem: The name of the model whose packaged weights fit it, if any.
        is_estimator: Whether `network` returns a scikit-learn classifier.
        inherited_options: If `network` returns another architecture, the name and default of each
            of that one's options. `models.load_architecture` sets this and `is_estimator`.
    """

    summary: str
    network: Builder
    features: Builder = LazyBuilder(_import_raw_signal)  # noqa: RUF009 (it is never modified)
    pretraining_loss: Builder | None = None
    title: str = ""
    colour: str = ""
    window: int | Callable[[float, float], int] = 2048
    recipe: Callable[[int], Recipe] | None = None
    allows_bfloat16: bool = False
    weights_stem: str = ""
    is_estimator: bool = False
    inherited_options: tuple[tuple[str, Any], ...] = ()

    def window_for(self, rate: float, shortest_recording: float = math.inf) -> int:
        """Return the window length for recordings at `rate` Hz. Both lengths are in samples."""
        return self.window(rate, shortest_recording) if callable(self.window) else self.window

    def get_recipe(self, window: int, default: Recipe = recipes.MDCNN_PAPER) -> Recipe:
        """Return the model's own recipe for this window length, or `default` if it has none."""
        return self.recipe(window) if self.recipe else default


def _define_model(
    network: LazyBuilder, title: str, color: str, summary: str, **fields: Any
) -> Architecture:
    return Architecture(summary, network, title=title, colour=color, **fields)


def _define_mdcnn(title: str, color: str, *domains: str) -> Architecture:
    network = LazyBuilder(_import_mdcnn, domains=domains)
    features = LazyBuilder(_import_multi_domain, domains=domains)
    return _define_model(network, title, color, f"MDCNN on {', '.join(domains)}", features=features)


_define_scalogram_model = partial(
    _define_model, features=LazyBuilder(_import_scalogram_image), window=100
)


def _define_mlkdce(title: str, color: str, summary: str, variant: str = "") -> Architecture:
    network = LazyBuilder(partial(_import_mlkdce_variant, variant or title.lower()))
    return _define_scalogram_model(network, title, color, summary)


MODELS = {
    "robust": _define_model(
        LazyBuilder(_import_robust),
        "robust",
        "red",
        "ours, for own recordings",
        features=LazyBuilder(_import_two_resolutions),
        window=recipes.get_robust_window_length,
        recipe=recipes.get_robust_recipe,
    ),
    # The MDCNN paper. The ablations of its section 4.6 use a subset of the three domains.
    "mdcnn": _define_mdcnn("MDCNN", "blue", "time", "frequency", "statistics"),
    "tcnn": _define_mdcnn("TCNN", "orange", "time"),
    "fcnn": _define_mdcnn("FCNN", "green", "frequency"),
    "tfcnn": _define_mdcnn("TFCNN", "pink", "time", "frequency"),
    "tscnn": _define_mdcnn("TSCNN", "sky", "time", "statistics"),
    "fscnn": _define_mdcnn("FSCNN", "red", "frequency", "statistics"),
    "wdcnn": _define_model(
        LazyBuilder(_import_wdcnn), "WDCNN", "orange", "baseline: wide first kernel"
    ),
    "mscnn": _define_model(
        LazyBuilder(_import_mscnn), "MSCNN", "green", "baseline: four time scales"
    ),
    "msffcnn": _define_model(
        LazyBuilder(_import_msffcnn), "MSFFCNN", "pink", "baseline: three fused stages"
    ),
    # Baselines from neither paper.
    "resnet1d": _define_model(
        LazyBuilder(_import_resnet1d), "ResNet-1D", "sky", "baseline: narrow 1-D ResNet-18"
    ),
    "random-forest": _define_model(
        LazyBuilder(_import_random_forest),
        "Random forest",
        "green",
        "baseline: forest on statistics and band energies",
        is_estimator=True,
    ),
    "svm": _define_model(
        LazyBuilder(_import_svm),
        "SVM",
        "pink",
        "baseline: SVM on statistics and band energies",
        is_estimator=True,
    ),
    # The MLKDCE-PBiLSTM paper. The ablations of its section 5.3 have no BiLSTM.
    "mlkdce-pbilstm": _define_mlkdce("MLKDCE-PBiLSTM", "blue", "the second paper's model"),
    "mlkdce": _define_mlkdce("MLKDCE", "red", "ablation: MLKDCE-PBiLSTM without its BiLSTM"),
    "mldce-m0": _define_mlkdce("MLDCE-M0", "orange", "ablation: one basic CNN branch, no skip"),
    "mldce-m1": _define_mlkdce("MLDCE-M1", "green", "ablation: one basic CNN branch with a skip"),
    "mldce-m2": _define_mlkdce("MLDCE-M2", "pink", "ablation: one encoder branch, no skip"),
    "mldce-m3": _define_mlkdce("MLDCE-M3", "sky", "ablation: one encoder branch with a skip"),
    # These two have equal builders, so they share their stored runs.
    "mkdce-b1": _define_mlkdce(
        "MKDCE-B1", "orange", "ablation: kernel 3, no skip (equal to mldce-m2)", variant="mldce-m2"
    ),
    "mkdce-b2": _define_mlkdce("MKDCE-B2", "green", "ablation: kernels 3 and 5, no skips"),
    "mkdce-b3": _define_mlkdce("MKDCE-B3", "pink", "ablation: kernels 3, 5 and 7, no skips"),
    "mlkdce-nlf": _define_mlkdce("MLKDCE-NLF", "orange", "ablation: MLKDCE, no location fusion"),
    "mlkdce-nkf": _define_mlkdce("MLKDCE-NKF", "green", "ablation: MLKDCE, no kernel fusion"),
    "mlkdce-nlf-kf": _define_mlkdce("MLKDCE-NLF-KF", "pink", "ablation: MLKDCE, neither fusion"),
    "dcae": _define_scalogram_model(
        LazyBuilder(_import_dcae),
        "DCAE",
        "orange",
        "scalogram baseline: autoencoder",
        pretraining_loss=LazyBuilder(_import_reconstruction_error),
    ),
    "bilstm": _define_scalogram_model(
        LazyBuilder(_import_bilstm), "BiLSTM", "pink", "scalogram baseline: BiLSTM"
    ),
    "cnn-lstm": _define_scalogram_model(
        LazyBuilder(_import_cnn_lstm), "CNN-LSTM", "sky", "scalogram baseline: CNN, then LSTM"
    ),
    "mscnn-2d": _define_scalogram_model(
        LazyBuilder(_import_mscnn_2d), "MSCNN-2D", "green", "scalogram baseline: three scales"
    ),
    "lenet5": _define_scalogram_model(
        LazyBuilder(_import_lenet5),
        "LeNet-5",
        "red",
        "scalogram baseline: Wen's LeNet-5",
        allows_bfloat16=True,
    ),
}

for _name in ("mdcnn", "mlkdce-pbilstm"):
    MODELS[_name] = replace(MODELS[_name], weights_stem=_name)

# Any other file in models/ is a model too. Its builder has the file's name.
for _path in sorted(Path(__file__).with_name("models").glob("[a-zA-Z]*.py")):
    _name = _path.stem.replace("_", "-")
    if _name not in MODELS and _path.stem not in NON_MODEL_FILES:
        MODELS[_name] = Architecture(
            summary=(ast.get_docstring(ast.parse(_path.read_bytes())) or "").partition("\n")[0],
            network=LazyBuilder(partial(_import_unlisted_builder, _path.stem)),
            title=_name,
        )


def normalize_model_name(name: str) -> str:
    """Return a model's name as results show it: in lower case, unless the user defined it."""
    return name if name in MODELS or ":" in name else name.lower()


def add_augmentation(name: str, base: Architecture) -> Architecture:
    """Return the architecture `base`, which is called `name`, with the robust model's recipe."""
    title = f"{base.title or name} + augmentation"
    return replace(base, title=title, colour="sky", recipe=recipes.get_robust_recipe)


def get_architecture(name: str) -> Architecture:
    """Return the architecture that a model's name refers to.

    Args:
        name: A key of `MODELS`, or a user's function such as `mine.py:tiny`. Either may end in
            "+aug", which selects the robust model's recipe.

    Returns:
        The architecture. A user's file is not read; `models.load_architecture` does that.

    Raises:
        InputError: If `name` has neither form.
    """
    name = normalize_model_name(name)
    if name in MODELS:
        return MODELS[name]
    if name.endswith(AUGMENTATION_SUFFIX):
        base_name = name.removesuffix(AUGMENTATION_SUFFIX)
        return add_augmentation(base_name, get_architecture(base_name))
    file_name, _, function_name = name.rpartition(":")
    if not (file_name.lower().endswith(".py") and function_name.isidentifier()):
        raise InputError(
            f"{name}: no such model. Expected one of {', '.join(MODELS)}, "
            "or a function in your own file, such as mine.py:tiny."
        )
    return Architecture("your own", user_code.Function(Path(file_name).expanduser(), function_name))


def get_weights_path(name: str, weights: str) -> Path:
    """Return the file that holds a model's packaged weights.

    Args:
        name: The model's name.
        weights: The data set on which they were trained.

    Raises:
        InputError: If the package has no such weights.
    """
    stem = get_architecture(name).weights_stem
    if not stem:
        names = " and ".join(key for key, entry in MODELS.items() if entry.weights_stem)
        raise InputError(f"{name}: has no trained weights. Only {names} have them.")
    if weights != WEIGHTS_DATASET:
        raise InputError(f'{name}: expected weights="{WEIGHTS_DATASET}" or None, got {weights!r}')
    return Path(__file__).with_name("models") / f"{stem}-{weights}.npz"
