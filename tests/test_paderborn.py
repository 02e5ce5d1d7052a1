"""The Paderborn loader, end to end, on archives written in the official ones' layout."""

import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from test_download import compute_sha256, serve_mirror, write_file

from mdcnn_tf.datasets import archives, paderborn
from mdcnn_tf.datasets.download import read_file_index
from mdcnn_tf.errors import InputError

FAST_CONDITION = "N15_M07_F10"
SLOW_CONDITION = "N09_M07_F10"
FIRST_FILE = f"{FAST_CONDITION}_K001_1.mat"
CHANNELS = (
    *("force", "phase_current_1", "phase_current_2", "speed"),
    *("temp_2_bearing_module", "torque", "vibration_1"),
)
FILE_MODE = 0o100644
LINK_MODE = 0o120777


def make_signal(name):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return rng.standard_normal(rng.integers(100, 120))


def make_mat(name, channels=CHANNELS, signal=None):
    signal = make_signal(name) if signal is None else signal
    table = np.empty((1, len(channels)), [("Name", "O"), ("Type", "O"), ("Data", "O")])
    for column, channel in enumerate(channels):
        table[0, column] = channel, 4, signal if channel == "vibration_1" else np.ones(50)
    content = io.BytesIO()
    savemat(content, {Path(name).stem: {"Info": 0, "X": 0, "Y": table, "Description": ""}})
    return content.getvalue()


def make_rar(members, links=()):
    """Return an uncompressed RAR 4 archive with Unix file modes."""

    def make_block(block_type, flags, fields):
        header = struct.pack("<BHH", block_type, flags, 7 + len(fields)) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    archive = b"Rar!\x1a\x07\x00" + make_block(0x73, 0, bytes(6))
    for name, content in members.items():
        size = len(content)
        crc = zlib.crc32(content)
        mode = LINK_MODE if name in links else FILE_MODE
        fields = struct.pack("<IIBIIBBHI", size, size, 3, crc, 0, 20, 0x30, len(name), mode)
        archive += make_block(0x74, 0x8000, fields + name.encode()) + content
    return archive + make_block(0x7B, 0x4000, b"")


def make_members(bearing):
    names = [
        f"{condition}_{bearing}_{repeat}.mat"
        for condition in paderborn.CONDITIONS
        for repeat in (1, 2, 10)
    ]
    return {f"{bearing}/{name}": make_mat(name) for name in names} | {f"{bearing}/log.pdf": b"%PDF"}


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with serve_mirror(tmp_path / "cache", monkeypatch) as server:
        yield server


@pytest.fixture
def cache_directory(tmp_path):
    return tmp_path / "cache/paderborn"


@pytest.fixture
def serve_archive(server, monkeypatch):
    """Serve an archive, and register it as one of the official classes."""
    try:
        archives.import_libarchive()
    except InputError:
        pytest.skip("needs libarchive")
    rows = []
    monkeypatch.setattr(paderborn, "read_file_index", lambda dataset: rows)

    def serve_archive(bearing, archive):
        server.files[f"/paderborn/{bearing}.rar"] = archive
        rows.append({"bearing": bearing, "sha256": compute_sha256(archive)})
        monkeypatch.setattr(paderborn, "CLASSES", tuple(row["bearing"] for row in rows))
        return archive

    return serve_archive


@pytest.fixture
def data_directory(tmp_path):
    """A directory with one extracted recording of each class."""
    for bearing in paderborn.CLASSES:
        name = f"{FAST_CONDITION}_{bearing}_1.mat"
        write_file(tmp_path / "data/unpacked" / bearing / name, make_mat(name))
    return tmp_path / "data"


def test_every_class_has_checksum_and_two_urls():
    assert len(paderborn.CLASSES) == 13
    assert sorted(paderborn.CLASSES) == sorted(
        row["bearing"] for row in read_file_index("paderborn")
    )
    assert all(len(set(paderborn.get_archive(bearing).urls)) == 2 for bearing in paderborn.CLASSES)


def test_archives_are_downloaded_extracted_and_read(serve_archive):
    for bearing in ("K001", "KA04"):
        serve_archive(bearing, make_rar(make_members(bearing)))
    recordings = paderborn.load([FAST_CONDITION, SLOW_CONDITION])
    assert [
        (
            Path(recording.name).name,
            recording.label,
            recording.group,
            recording.condition,
            recording.rpm,
        )
        for recording in recordings
    ] == [
        (f"{condition}_{bearing}_{repeat}.mat", bearing, bearing, condition, rpm)
        for bearing in ("K001", "KA04")
        for condition, rpm in ((FAST_CONDITION, 1500), (SLOW_CONDITION, 900))
        for repeat in (1, 2, 10)
    ]
    for recording in recordings:
        expected = make_signal(Path(recording.name).name).astype(np.float32)
        np.testing.assert_array_equal(recording.signal, expected, strict=True)
        assert recording.rate == 64_000


def test_extracted_files_load_without_network_or_archive(serve_archive, server, cache_directory):
    serve_archive("K001", make_rar(make_members("K001")))
    paderborn.download_archives()
    (cache_directory / "K001.rar").unlink()
    assert len(paderborn.load()) == 12
    assert len(server.requests) == 1


def test_archive_with_wrong_checksum_is_not_extracted(serve_archive, server, cache_directory):
    serve_archive("K001", make_rar(make_members("K001")))
    server.files["/paderborn/K001.rar"] = make_rar({FIRST_FILE: make_mat(FIRST_FILE)})
    with pytest.raises(InputError, match="wrong SHA-256"):
        paderborn.load()
    assert list(cache_directory.iterdir()) == []


def test_archive_directory_is_read_and_not_modified(serve_archive, server, tmp_path):
    archive = write_file(
        tmp_path / "data/rar/K001.rar", serve_archive("K001", make_rar(make_members("K001")))
    )
    assert len(paderborn.load([SLOW_CONDITION], tmp_path / "data")) == 3
    assert sorted((tmp_path / "data").rglob("*")) == [archive.parent, archive]
    assert server.requests == []


def test_only_expected_regular_files_are_extracted_into_cache(serve_archive, tmp_path):
    names = paderborn.list_file_names("K001")[:4]
    paths = [f"../../{names[0]}", str(tmp_path / names[1]), f"K001\\{names[2]}", "../notes.txt"]
    contents = dict.fromkeys(paths, b"content") | {names[3]: b"../K001.rar"}
    serve_archive("K001", make_rar(contents, links=[names[3]]))
    paderborn.download_archives()
    actual = {path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()}
    expected = ["K001.rar", *(f"K001/{name}" for name in names[:3])]
    assert actual == {Path("cache/paderborn", name) for name in expected}


@pytest.mark.parametrize(
    ("archive", "reason"),
    [
        (
            make_rar({FIRST_FILE: b"whole", f"{FAST_CONDITION}_K001_2.mat": bytes(900)})[:-400],
            "cannot be extracted",
        ),
        (b"<html>Not found</html>", "cannot be extracted"),
        (make_rar({FIRST_FILE: bytes(1001)}), "more than 1,000 bytes"),
        (make_rar({"log.pdf": b"%PDF"}), "none of the expected files"),
    ],
    ids=["truncated", "not an archive", "oversized", "no recordings"],
)
def test_failed_extraction_leaves_no_files(
    serve_archive, cache_directory, monkeypatch, archive, reason
):
    monkeypatch.setattr(paderborn, "MAX_FILE_BYTES", 1000)
    serve_archive("K001", archive)
    with pytest.raises(InputError, match=rf"K001\.rar: .*{reason}"):
        paderborn.load()
    assert [path.name for path in cache_directory.iterdir()] == ["K001.rar"]


def test_concurrent_extraction_keeps_first_result(serve_archive, tmp_path):
    archive = write_file(tmp_path / "K001.rar", make_rar({FIRST_FILE: b"second"}))
    existing_path = write_file(tmp_path / "K001" / FIRST_FILE, b"first")
    archives.extract_files(archive, {FIRST_FILE}, tmp_path / "K001", max_file_bytes=100)
    assert existing_path.read_bytes() == b"first"


def test_missing_libarchive_is_reported_before_download(server, data_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "libarchive", None)
    with pytest.raises(InputError, match=r"needs .*libarchive.*--data DIR"):
        paderborn.download_archives()
    assert server.requests == []
    assert [
        recording.label for recording in paderborn.load([FAST_CONDITION], data_directory)
    ] == list(paderborn.CLASSES)


def test_files_of_interrupted_extraction_are_ignored(data_directory):
    write_file(
        data_directory / ".draft-x/K001" / f"{FAST_CONDITION}_K001_2.mat",
        make_mat(FIRST_FILE)[:200],
    )
    assert len(paderborn.load([FAST_CONDITION], data_directory)) == 13


def test_channel_is_selected_by_name(data_directory):
    write_file(next(data_directory.rglob(FIRST_FILE)), make_mat(FIRST_FILE, CHANNELS[::-1]))
    np.testing.assert_allclose(
        paderborn.load([FAST_CONDITION], data_directory)[0].signal, make_signal(FIRST_FILE), 1e-6
    )


def test_duplicates_are_dropped_regardless_of_name(data_directory):
    write_file(data_directory / f"{FAST_CONDITION}_K001_17.mat", make_mat(FIRST_FILE))
    write_file(
        data_directory / f"{FAST_CONDITION}_K001_18.mat",
        make_mat("renamed", signal=make_signal(FIRST_FILE)),
    )
    write_file(data_directory / f"{FAST_CONDITION}_K001_19.mat", make_mat("different"))
    file_names = [
        Path(recording.name).name
        for recording in paderborn.load([FAST_CONDITION], data_directory)
        if recording.label == "K001"
    ]
    assert file_names == [FIRST_FILE, f"{FAST_CONDITION}_K001_19.mat"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        *(
            (make_mat(FIRST_FILE)[:length], ".*(empty|cut off|no signal)")
            for length in (0, 100, 128, 200, -40)
        ),
        (make_mat(FIRST_FILE, signal=np.array([1, np.nan] * 60)), "sample 2 is missing"),
        (make_mat(FIRST_FILE, signal=np.array([])), "has no channel"),
        (
            make_mat(FIRST_FILE, CHANNELS[:2]),
            "has no channel 'vibration_1'.*force.*phase_current_1",
        ),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else "",
)
def test_corrupt_file_error_names_file(data_directory, content, reason):
    write_file(next(data_directory.rglob(FIRST_FILE)), content)
    with pytest.raises(InputError, match=f"{FIRST_FILE}: {reason}"):
        paderborn.load([FAST_CONDITION], data_directory)


def test_missing_data_error_names_bearing_and_condition(data_directory, server):
    with pytest.raises(InputError, match=f"K001 has no recording at {SLOW_CONDITION}"):
        paderborn.load([SLOW_CONDITION], data_directory)
    next(data_directory.rglob("*_KB23_1.mat")).unlink()
    with pytest.raises(InputError, match=r"KB23\.rar or that bearing's files"):
        paderborn.load([FAST_CONDITION], data_directory)
    assert server.requests == []
