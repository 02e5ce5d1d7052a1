"""Reads a builder's signature, and calls it with the arguments that it takes."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

from mdcnn_tf import user_code
from mdcnn_tf.architectures import Architecture, Builder, LazyBuilder
from mdcnn_tf.errors import InputError

POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
KEYWORD_KINDS = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class BoundBuilder:
    """An imported builder, and the keywords that it takes after its leading sizes.

    Args:
        builder: A builder of features or of a network.
        size_count: The number of sizes that precede its options: 1 for features (the window's
            length), and 2 for a network (the input's size and the class count).
    """

    def __init__(self, builder: Builder, size_count: int) -> None:
        is_lazy = isinstance(builder, LazyBuilder | user_code.Function)
        self.function = builder.load() if is_lazy else builder  # type: ignore[attr-defined]
        parameters = list(signature(self.function).parameters.values())
        kinds = {parameter.kind for parameter in parameters}
        self.sizes = [p for p in parameters[:size_count] if p.kind in POSITIONAL_KINDS]
        self.takes_sizes = bool(self.sizes) or Parameter.VAR_POSITIONAL in kinds
        self.takes_any_keyword = Parameter.VAR_KEYWORD in kinds
        self.defaults = {
            parameter.name: parameter.default
            for parameter in parameters[len(self.sizes) :]
            if parameter.kind in KEYWORD_KINDS
        }

    def accepts_keyword(self, name: str) -> bool:
        """Return whether the builder can be given the keyword `name`."""
        return name in self.defaults or self.takes_any_keyword

    def __call__(self, sizes: tuple[int, ...], channels: int, options: Mapping[str, Any]) -> Any:
        is_required = self.defaults.get("channels") is Parameter.empty
        if is_required or (channels > 1 and self.accepts_keyword("channels")):
            options = {**options, "channels": channels}
        return self.function(*sizes if self.takes_sizes else (), **options)


def bind_builders(architecture: Architecture) -> tuple[BoundBuilder, BoundBuilder]:
    """Return the builders of an architecture's features and of its network."""
    return BoundBuilder(architecture.features, 1), BoundBuilder(architecture.network, 2)


def get_option_defaults(architecture: Architecture) -> dict[str, Any]:
    """Return the default of each option of an architecture. A required option has None."""
    features, network = bind_builders(architecture)
    defaults = features.defaults | dict(architecture.inherited_options) | network.defaults
    if architecture.weights_stem:
        defaults["weights"] = None  # `models.build` takes this from the network's options
    return {
        name: None if default is Parameter.empty else default
        for name, default in defaults.items()
        if name != "channels"
    }


def split_options(
    name: str, architecture: Architecture, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options for the features' builder, and those for the network's builder.

    An option goes to each builder that names it. A `**kwargs` gets those that no builder names.

    Raises:
        InputError: If no builder takes an option.
    """
    features, network = bind_builders(architecture)
    option_names = list(get_option_defaults(architecture))
    feature_options = {}
    network_options = {}
    for option, value in options.items():
        if option in option_names:
            if option in features.defaults:
                feature_options[option] = value
            if option in network.defaults or option not in features.defaults:
                network_options[option] = value
        elif option != "channels" and network.takes_any_keyword:
            network_options[option] = value
        elif option != "channels" and features.takes_any_keyword:
            feature_options[option] = value
        else:
            hint = f"Expected one of {', '.join(option_names)}." if option_names else "It has none."
            raise InputError(f"{name}: has no option named {option}. {hint}")
    return feature_options, network_options
