"""Downloads of official files, from a server that the tests run on the loopback interface."""

import hashlib
import logging
import os
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mdcnn_tf.datasets import download
from mdcnn_tf.datasets.download import OfficialFile, fetch_file
from mdcnn_tf.errors import InputError

CONTENT = bytes(range(256)) * 1000
CORRUPT_CONTENT = CONTENT[:-1] + b"\0"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        failure_mode = self.server.failure_modes.pop(0) if self.server.failure_modes else None
        if "python" in self.headers["User-Agent"].lower():
            return self.send_error(403)
        if body is None or failure_mode == "unavailable":
            return self.send_error(404 if body is None else 503)
        if failure_mode == "stalled":
            return self.rfile.read(1)  # until the client times out
        self.send_response(200)
        if failure_mode != "truncated, length unstated":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if failure_mode == "corrupt":
            body = bytes([body[0] ^ 1]) + body[1:]
        elif failure_mode:
            body = body[: len(body) // 2]
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def serve_mirror(cache_directory, monkeypatch):
    """Use an empty cache, and a local server instead of every official URL."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}
        server.failure_modes = []
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("MDCNN_MIRROR", server.url)
        monkeypatch.setenv("MDCNN_DATA", str(cache_directory))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between pooch's attempts
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def compute_sha256(content):
    return hashlib.sha256(content).hexdigest()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def make_official_file(*urls):
    return OfficialFile("rig", "1.mat", compute_sha256(CONTENT), urls)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with serve_mirror(tmp_path / "cache", monkeypatch) as server:
        monkeypatch.delenv("MDCNN_MIRROR")
        server.files["/1.mat"] = CONTENT
        yield server


@pytest.fixture
def file(server):
    return make_official_file(f"{server.url}/1.mat")


@pytest.fixture
def cache_path(tmp_path):
    return tmp_path / "cache/rig/1.mat"


@pytest.fixture
def refused_url():
    with socket.socket() as reserved:  # bound but not listening, so connections are refused
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/1.mat"


def test_file_is_downloaded_once(server, file, cache_path, capsys, caplog):
    caplog.set_level(logging.INFO, "mdcnn_tf")
    assert fetch_file(file) == fetch_file(file) == cache_path
    assert cache_path.read_bytes() == CONTENT
    assert server.requests == ["/1.mat"]
    assert caplog.messages == ["downloading rig/1.mat"]
    assert not capsys.readouterr().out


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_download_respects_umask(file, umask):
    previous_umask = os.umask(umask)
    try:
        assert fetch_file(file).stat().st_mode & 0o777 == 0o666 & ~umask
    finally:
        os.umask(previous_umask)


def test_timeout_is_logged_before_the_retry(server, file, monkeypatch, caplog):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    server.failure_modes = ["stalled"]
    assert fetch_file(file).read_bytes() == CONTENT
    assert caplog.messages[-1] == f"{file.urls[0]}: ReadTimeout"


FAILURE_REASONS = {
    "unavailable": "HTTP 503",
    "truncated": "ChunkedEncodingError",
    "truncated, length unstated": "wrong SHA-256",
    "corrupt": "wrong SHA-256",
}


@pytest.mark.parametrize("failure_mode", FAILURE_REASONS)
def test_transient_failure_is_retried(server, file, failure_mode):
    server.failure_modes = [failure_mode] * download.RETRY_COUNT
    assert fetch_file(file).read_bytes() == CONTENT
    assert len(server.requests) == 1 + download.RETRY_COUNT


@pytest.mark.parametrize(("failure_mode", "reason"), FAILURE_REASONS.items())
def test_failed_download_leaves_no_file(server, file, cache_path, failure_mode, reason):
    server.failure_modes = [failure_mode] * (1 + download.RETRY_COUNT)
    with pytest.raises(InputError, match=reason):
        fetch_file(file)
    assert list(cache_path.parent.iterdir()) == []


def test_urls_are_tried_in_order_and_404_is_not_retried(server, refused_url):
    server.files["/corrupt"] = CORRUPT_CONTENT
    paths = ["/missing", "/corrupt", "/1.mat"]
    file = make_official_file(refused_url, *(server.url + path for path in paths))
    assert fetch_file(file).read_bytes() == CONTENT
    assert server.requests == ["/missing", *["/corrupt"] * (1 + download.RETRY_COUNT), "/1.mat"]


@pytest.mark.parametrize("mirror_path", ["/lab/rig/1.mat", "/lab/1.mat"])
def test_mirror_replaces_official_urls(server, file, monkeypatch, mirror_path):
    server.files[mirror_path] = CONTENT
    monkeypatch.setenv("MDCNN_MIRROR", f"{server.url}/lab/")
    assert fetch_file(file).read_bytes() == CONTENT
    assert server.requests[-1] == mirror_path
    assert "/1.mat" not in server.requests


def test_malformed_mirror_url_is_not_reported_as_checksum_mismatch(file, monkeypatch):
    monkeypatch.setenv("MDCNN_MIRROR", "/no/scheme")
    with pytest.raises(InputError, match="MissingSchema"):
        fetch_file(file)


@pytest.mark.parametrize(
    "content", [CORRUPT_CONTENT, CONTENT[:100], b""], ids=["corrupt", "truncated", "empty"]
)
def test_corrupt_cached_file_is_replaced(file, cache_path, content):
    write_file(cache_path, content)
    assert fetch_file(file).read_bytes() == CONTENT


def test_offline_error_is_one_line_with_hints(refused_url, cache_path):
    with pytest.raises(InputError) as error_info:
        fetch_file(make_official_file(refused_url))
    message = str(error_info.value)
    assert "\n" not in message and "corrupt" not in message
    assert message.count(refused_url) == 1
    for hint in (str(cache_path.parent), "--data DIR", "--data simulated"):
        assert hint in message


def test_offline_error_names_corrupt_cached_file(refused_url, cache_path):
    write_file(cache_path, CORRUPT_CONTENT)
    with pytest.raises(InputError) as error_info:
        fetch_file(make_official_file(refused_url))
    assert str(error_info.value).startswith(f"{cache_path}: corrupt")


def test_directory_is_searched_for_intact_copy(server, file, tmp_path):
    write_file(tmp_path / "data/a/1.mat", CORRUPT_CONTENT)
    (tmp_path / "data/b/1.mat").mkdir(parents=True)
    intact_path = write_file(tmp_path / "data/c/deeper/1.MAT", CONTENT)
    assert fetch_file(file, tmp_path / "data") == intact_path
    assert server.requests == []


def test_invalid_directory_raises_without_downloading(server, file, tmp_path):
    directory = tmp_path / "data"
    with pytest.raises(InputError, match="not a directory"):
        fetch_file(file, directory)
    write_file(directory / "11.mat", CONTENT)
    with pytest.raises(InputError, match=r"1\.mat is in none of its subdirectories"):
        fetch_file(file, directory)
    write_file(directory / "1.mat", CONTENT[:100])
    with pytest.raises(InputError, match=r"1\.mat: corrupt"):
        fetch_file(file, directory)
    assert server.requests == []
