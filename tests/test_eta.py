from dataclasses import replace

import pytest
from support import ROOT

from mdcnn_tf.experiments import eta, mlkdce_paper, runner, store
from mdcnn_tf.experiments.options import Options


@pytest.fixture(scope="module")
def jobs():
    (run,) = mlkdce_paper.create_runs(Options(data="simulated"), ("mlkdce",), "F")
    return runner.create_jobs([run, replace(run, model="cnn-lstm")])


def test_the_initial_estimate_counts_the_features_and_every_operation(jobs):
    for job in jobs:
        window_seconds = (job.estimated_seconds - eta.SECONDS_PER_RUN) / (20 * 48_000)
        expected = 100 * 100 * eta.SECONDS_PER_FEATURE + job.flops * eta.SECONDS_PER_FLOP
        assert window_seconds == pytest.approx(expected)


def test_a_measured_duration_corrects_other_models_until_they_have_their_own(jobs):
    first, second = jobs
    estimator = eta.DurationEstimator()
    estimator.update(first, 3 * first.estimated_seconds)
    assert estimator.estimate_seconds(second) == pytest.approx(3 * second.estimated_seconds)
    estimator.update(second, 50)
    assert estimator.estimate_seconds(second) == pytest.approx(50)
    assert estimator.estimate_seconds(first) == pytest.approx(3 * first.estimated_seconds)


@pytest.mark.parametrize("is_same_platform", [True, False])
def test_a_stored_run_corrects_the_estimate_only_on_its_own_platform(
    jobs, is_same_platform, tmp_path, monkeypatch
):
    stored_job, missing_job = jobs
    if not is_same_platform:
        (stored_job,) = runner.create_jobs([stored_job.run], "jax on GPU")
    record = store.read_record(next(ROOT.glob("figures/runs/mlkdce-pbilstm-*.json")))[1]
    record["trials"] = record["trials"][:1] * len(stored_job.run.trials)
    record["seconds"] = stored_job.estimated_seconds / 50
    run_store = store.Store(tmp_path, any_platform=True)
    run_store.put(stored_job, record, b"")
    estimates = []

    def collect_estimates(stacks, _executor, _store, estimator):
        estimates.extend(estimator.estimate_seconds(job) for (job,) in stacks)

    monkeypatch.setattr(runner, "_train_stacks", collect_estimates)
    runner.train_missing_runs([job.run for job in jobs], run_store, worker_count=1)
    expected = missing_job.estimated_seconds / (50 if is_same_platform else 1)
    assert estimates == [pytest.approx(expected)]
