"""Applies the options that every training script shares to the runs that a script plans."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data, few_shot, model_lookup, sweep
from mdcnn_tf.experiments.options import RECIPE_OPTIONS, NotApplicableError, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.training.recipes import DOMAIN_ADAPTATION, Recipe

QUICK_ALIGNMENT_RECIPE = replace(DOMAIN_ADAPTATION, epochs=2, steps=30)


def apply_overrides(plan: Callable[[Options], list[Run]], options: Options) -> list[Run]:
    """Return a script's runs with the options applied.

    Args:
        plan: Returns the script's own runs.
        options: The user's options.

    Raises:
        NotApplicableError: If an option does not apply to these runs.
        InputError: If an option's value is invalid for them.
    """
    grid = sweep.create_grid(options)
    if options.against and len(grid) > 1:
        raise InputError(
            "--against: a sweep is ranked by validation score. Choose one value of each setting "
            "from its table first, and then test that against the other model."
        )
    # A model that lacks a setting has the same run at several points of the grid.
    unique_runs: dict[str, Run] = {}
    for settings in grid:
        runs = plan(replace(options, window=settings.get("window", options.window)))
        _validate_models(runs, options)
        runs = _select_tasks(_apply_adaptation(runs, options), options)
        runs = [_apply_recipe_options(_add_labels(run), options) for run in runs]
        runs = sweep.apply_settings(runs, settings, is_ranked=len(grid) > 1)
        unique_runs |= {repr(run): few_shot.limit_training_windows(run, options) for run in runs}
    return list(unique_runs.values())


def _validate_models(runs: list[Run], options: Options) -> None:
    models = list(dict.fromkeys(run.model for run in runs))
    if options.models and set(models) != set(options.select_models(())):
        raise NotApplicableError(f"--models: this script runs {', '.join(models)} only")
    if not options.against:
        return
    if options.against not in models or len(models) < 2:
        raise NotApplicableError(f"--against {options.against}: there is no other model to compare")
    seeds = {model: {run.seed for run in runs if run.model == model} for model in models}
    for model in models:
        if len(seeds[model] & seeds[options.against]) < 2:
            raise NotApplicableError(
                f"--against {options.against}: a paired test needs at least two seeds of each "
                "model. Give --runs 2 or more."
            )


def _apply_adaptation(runs: list[Run], options: Options) -> list[Run]:
    # Runs that have an "adapt" column were already adapted by the script's own plan.
    if not options.adapt or any("adapt" in run.columns for run in runs):
        return runs
    if not any(trial.conditions for run in runs for trial in run.trials):
        raise NotApplicableError("--adapt: nothing here is tested at another load or speed")
    return [
        adapted_run
        for run in runs
        for adapted_run in create_adapted_runs(run, options.adapt, options.quick)
    ]


def _select_tasks(runs: list[Run], options: Options) -> list[Run]:
    if not options.tasks:
        return runs
    tasks = options.select_tasks(trial.task for run in runs for trial in run.trials if trial.task)
    return [run for run in runs if any(trial.task in tasks for trial in run.trials)]


def _add_labels(run: Run) -> Run:
    """Add columns for the title of a user's model and its channels, unless the script set them."""
    labels = {}
    if "channel" in run.reader_options or data.is_manifest(run.dataset):
        channels = data.get_first_recording(run).channels  # a manifest's column overrides --channel
        if "channel" in run.reader_options or len(channels) > 1:
            labels["channel"] = ",".join(channels)
    if model_lookup.is_user_model(run.model):
        labels["title"] = model_lookup.load_architecture(run.model).title
    labels = {name: text for name, text in labels.items() if text and name not in run.columns}
    return replace(run, columns=run.columns | labels)


def _apply_recipe_options(run: Run, options: Options) -> Run:
    if not (overrides := options.get_set_options(*RECIPE_OPTIONS)):
        return run
    description = ", ".join(f"{name.replace('_', ' ')} {overrides[name]}" for name in overrides)
    return replace(
        run,
        recipe=replace(run.recipe, **overrides),
        overridden=tuple(overrides),
        columns=run.columns | {"recipe": description},
    )


def select_alignment_recipe(recipe: Recipe, quick: bool) -> Recipe:
    """Return the recipe by which MMD and DANN train a model whose own is `recipe`."""
    if not recipe.patience:
        return recipe
    # Early stopping would end the run before it had adapted.
    return QUICK_ALIGNMENT_RECIPE if quick else DOMAIN_ADAPTATION


def create_adapted_runs(run: Run, method: str, quick: bool) -> Iterator[Run]:
    """Yield runs that make the same tests as `run`, but adapt to each new condition.

    Args:
        run: A run without adaptation. Its tests at the training condition stay so.
        method: "none", "adabn", "mmd" or "dann".
        quick: Whether to shorten the recipe of MMD and DANN.
    """
    source_trials = tuple(trial for trial in run.trials if method == "none" or not trial.conditions)
    if source_trials:
        yield replace(run, trials=source_trials, columns=run.columns | {"adapt": "none"})
    # As in the literature, the papers' protocol adapts and tests on the same recordings.
    target_trials = tuple(
        replace(trial, held_out=run.protocol != "published")
        for trial in run.trials
        if trial not in source_trials
    )
    run = replace(run, adapt=method, columns=run.columns | {"adapt": method})
    if method == "adabn" and target_trials:  # it acts after training, so one run serves every trial
        yield replace(run, trials=target_trials)
        return
    run = replace(run, recipe=select_alignment_recipe(run.recipe, quick))
    for trial in target_trials:
        yield replace(run, trials=(trial,))
