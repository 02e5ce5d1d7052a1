"""Classical baselines on statistics and band energies, with scikit-learn's default settings."""

from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from mdcnn_tf.features.handcrafted import compute_handcrafted_features


def random_forest(
    window: int = 2048,
    classes: int = 12,
    channels: int = 1,
    n_estimators: int = 100,
    max_depth: int | None = None,
) -> Pipeline:
    """Build a random forest.

    Args:
        window: Unused, because the estimator takes it from the data.
        classes: Unused, for the same reason.
        channels: The number of channels in a window.
        n_estimators: The number of trees.
        max_depth: The maximum depth of a tree. By default there is no limit.

    Returns:
        An unfitted estimator that takes one raw window in each row.
    """
    forest = RandomForestClassifier(n_estimators, max_depth=max_depth)
    return make_pipeline(*_create_feature_steps(channels), forest)


def svm(
    window: int = 2048,
    classes: int = 12,
    channels: int = 1,
    C: float = 1.0,
    gamma: float | str = "scale",
) -> Pipeline:
    """Build a support vector machine with a Gaussian kernel.

    Args:
        window: Unused, because the estimator takes it from the data.
        classes: Unused, for the same reason.
        channels: The number of channels in a window.
        C: The inverse of the regularisation's strength.
        gamma: The kernel's coefficient, as in `sklearn.svm.SVC`.

    Returns:
        An unfitted estimator that takes one raw window in each row.
    """
    return make_pipeline(*_create_feature_steps(channels), SVC(C=C, gamma=gamma))


def _create_feature_steps(channels: int) -> list:
    # The forest needs the scaler too: its trees treat values closer than 1e-7 as equal, so without
    # it the result would depend on the signal's unit.
    extractor = FunctionTransformer(compute_handcrafted_features, kw_args={"channels": channels})
    return [extractor, StandardScaler()]
