import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import create_noise_recording

from mdcnn_tf import InputError, datasets, protocols
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.signals.windows import cut, overlap_share, whole


def get_sample_positions(windows):
    return {
        (windows.segments[segment_index].recording.name, sample)
        for segment_index, start in zip(windows.segment_indices, windows.starts, strict=True)
        for sample in range(start, start + windows.length)
    }


def get_recording_names(windows):
    return {
        windows.segments[segment_index].recording.name for segment_index in windows.segment_indices
    }


@given(
    st.lists(st.integers(600, 3000), min_size=2, max_size=5),
    st.integers(4, 60),
    st.integers(0, 30),
    st.sampled_from([(7, 1, 2), (6, 0, 1), (2, 1, 1)]),
)
def test_strict_subsets_are_disjoint(lengths, window, seed, ratio):
    recordings = [
        create_noise_recording(n, "ab"[index % 2], seed=index) for index, n in enumerate(lengths)
    ]
    split = protocols.strict(recordings, Sampling(window, 70, ratio), seed)
    train, validation, test = map(get_sample_positions, split[:3])
    assert test
    assert not (test & train or test & validation or validation & train)
    assert overlap_share(split.test, split.train) == 0


@given(st.integers(0, 100), st.integers(10, 120))
def test_overlap_share_matches_brute_force(seed, per_class):
    split = protocols.published([create_noise_recording(2000)], Sampling(32, per_class), seed)
    train_positions = get_sample_positions(split.train)
    overlaps = [
        bool(get_sample_positions(split.test[index : index + 1]) & train_positions)
        for index in range(len(split.test))
    ]
    assert overlap_share(split.test, split.train) == pytest.approx(np.mean(overlaps))


def test_published_subset_e_has_paper_counts_and_overlaps():
    recordings = datasets.load("cwru", source="simulated")
    split = protocols.published(recordings, Sampling(per_class=4 * 685), seed=0)
    assert [len(part) for part in split[:3]] == [23016, 3288, 6576]
    assert set(np.bincount(split.test.labels)) == {548}
    assert overlap_share(split.test, split.train) > 0.999


def test_ten_strict_seeds_hold_out_distinct_segments():
    splits = [
        protocols.strict([create_noise_recording(1000)], Sampling(10, 100), seed)
        for seed in range(10)
    ]
    assert len({tuple(split.test.starts) for split in splits}) == 10


def test_windows_are_evenly_spaced():
    recording = create_noise_recording(1100)
    windows = cut(whole([recording]), 100, 11, ["a"])
    assert windows.starts.tolist() == list(range(0, 1001, 100))
    assert np.array_equal(windows.samples().ravel(), recording.signal)


def test_short_recording_error_names_recording():
    with pytest.raises(InputError, match=r"tiny\.wav: too short"):
        protocols.strict([create_noise_recording(500, name="tiny.wav")], Sampling(100), 0)


def test_three_folds_hold_out_each_faulty_bearing_once():
    recordings = datasets.load("cwru-bearings", source="simulated")
    tested_groups = []
    for seed in range(3):
        split = protocols.unseen_bearings(recordings, Sampling(), seed)
        train, test = (
            {
                segment.recording.group
                for segment in part.segments
                if segment.recording.label != "normal"
            }
            for part in (split.train, split.test)
        )
        assert not train & test
        assert not get_recording_names(split.train) & get_recording_names(split.test)
        assert set(split.test.labels) == {0, 1, 2, 3}
        tested_groups += test
    assert sorted(tested_groups) == sorted(
        {recording.group for recording in recordings if recording.label != "normal"}
    )


@pytest.mark.parametrize(
    ("file_count", "groups", "expected"),
    [(1, 0, "time"), (2, 0, "time"), (3, 0, "recordings"), (4, 2, "groups"), (4, 1, "recordings")],
)
def test_user_data_split_holds_out_largest_possible_unit(file_count, groups, expected):
    recordings = [
        create_noise_recording(
            2000, label, group=f"{label}{index % groups}" if groups else "", seed=10 * n + index
        )
        for n, label in enumerate("ab")
        for index in range(file_count)
    ]
    split, held_out = protocols.split_user_data(recordings, Sampling(50, 100), seed=1)
    assert held_out == {"a": expected, "b": expected}
    assert not get_sample_positions(split.test) & (
        get_sample_positions(split.train) | get_sample_positions(split.validation)
    )
    assert bool(get_recording_names(split.test) & get_recording_names(split.train)) == (
        expected == "time"
    )


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("vwxyz")), min_size=4),
    st.integers(0, 9),
)
def test_groups_spanning_classes_are_not_split(members, seed):
    recordings = [create_noise_recording(8, label, group=group) for label, group in members]
    held_out = protocols.select_held_out(
        recordings, [recording.group for recording in recordings], 2, seed
    )
    remaining = [recording for recording in recordings if recording not in held_out]
    assert not {recording.group for recording in held_out} & {
        recording.group for recording in remaining
    }
    assert {recording.label for recording in remaining} == {
        recording.label for recording in recordings
    }
    assert {recording.label for recording in held_out} in (
        set(),
        {recording.label for recording in recordings},
    )


@pytest.mark.parametrize("share_groups", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_single_group_class_does_not_affect_split_of_other_classes(seed, share_groups):
    layout = {"inner": "xxyyzz", "outer": "xxyy", "normal": "xxx", "rare": "x"}
    recordings = [
        create_noise_recording(
            2000, label, group=group if share_groups else label + group, seed=10 * n + index
        )
        for n, (label, groups) in enumerate(layout.items())
        for index, group in enumerate(groups)
    ]
    split, held_out = protocols.split_user_data(recordings, Sampling(50, 100), seed)
    assert held_out == {
        "inner": "groups",
        "outer": "groups",
        "normal": "recordings",
        "rare": "time",
    }
    train_groups = {
        segment.recording.group for segment in split.train.segments + split.validation.segments
    }
    test_recordings = [segment.recording for segment in split.test.segments]
    assert not train_groups & {
        recording.group for recording in test_recordings if recording.label in ("inner", "outer")
    }
    assert not get_sample_positions(split.test) & get_sample_positions(split.train)
    assert np.bincount(split.test.labels).tolist() == [20] * 4


def test_unbalanced_recordings_give_balanced_windows():
    recordings = [create_noise_recording(90_000, "a"), create_noise_recording(3000, "b", seed=1)]
    split, _ = protocols.split_user_data(recordings, Sampling(100, 100), 0)
    assert np.bincount(split.train.labels).tolist() == [70, 70]


@pytest.mark.parametrize(("file_count", "sample_count"), [(6, 100), (3, 450), (1, 450)])
def test_short_recordings_can_be_split(file_count, sample_count):
    recordings = [
        create_noise_recording(sample_count, label, seed=10 * n + index)
        for n, label in enumerate("ab")
        for index in range(file_count)
    ]
    split, _ = protocols.split_user_data(recordings, Sampling(100, 100), 0)
    train, validation, test = map(get_sample_positions, split[:3])
    assert train and validation and test
    assert not (test & train or test & validation or validation & train)
