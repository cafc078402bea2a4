"""Tests of the weights download, against a package index on the loopback interface."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kinrepro import UserError
from kinrepro.io import downloads


@pytest.fixture
def index_server(monkeypatch, tmp_path):
    """Return a function that starts pip's only index. With `status=None` the index never responds."""
    shutdown_event, servers = threading.Event(), []
    for name in [name for name in os.environ if name.startswith(("PIP_", "KINREPRO_MODELS"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "user_data_path", lambda *args, **kwargs: tmp_path)

    def start_server(status_code, credentials=""):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if status_code:
                    self.send_error(status_code)
                else:
                    shutdown_event.wait()

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{credentials}127.0.0.1:{server.server_port}/simple")

    yield start_server
    shutdown_event.set()
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("credentials", ["", "user:secret@"])
def test_download_reports_401_without_prompting_for_credentials(index_server, credentials):
    index_server(401, credentials)
    with pytest.raises(
        UserError, match=r"(?s)credentials.*KINREPRO_MODELS.*401 Client Error"
    ) as exception_info:
        downloads.fetch_weights("tracker")
    assert "secret" not in str(exception_info.value)


@pytest.mark.parametrize(
    ("timeout_name", "expected"),
    [
        ("SOCKET_TIMEOUT_SECONDS", "didn't respond within 0.2 seconds"),
        ("TOTAL_TIMEOUT_SECONDS", "did not finish within 0.2 seconds"),
    ],
)
def test_download_times_out_when_index_never_responds(index_server, monkeypatch, timeout_name, expected):
    index_server(None)
    monkeypatch.setattr(downloads, timeout_name, 0.2)
    with pytest.raises(UserError, match=expected):
        downloads.fetch_weights("tracker")


def test_fetch_weights_rejects_modified_or_missing_files(tmp_path, monkeypatch):
    model_directory = shutil.copytree(downloads.fetch_weights("tracker"), tmp_path / "models")
    monkeypatch.setenv("KINREPRO_MODELS", str(model_directory))
    (model_directory / "face_landmark.tflite").write_bytes(b"other")
    with pytest.raises(UserError, match="checksum"):
        downloads.fetch_weights("tracker")
    (model_directory / "face_landmark.tflite").unlink()
    with pytest.raises(UserError, match="no such file in KINREPRO_MODELS"):
        downloads.fetch_weights("tracker")
