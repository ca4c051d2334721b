import hashlib
import http.server
import threading

import pytest

from prefspark.config import SparkSettings
from prefspark.errors import UserError
from prefspark.jars import delta_jars


@pytest.fixture
def mirror():
    """A Maven mirror on loopback. `state` holds what it was asked for and the checksum it gives."""
    state = {"asked": [], "checksum": hashlib.sha1(b"jar").hexdigest().encode()}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state["asked"].append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(state["checksum"] if self.path.endswith(".sha1") else b"jar")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", state
        server.shutdown()


def test_jars_are_fetched_once(mirror, tmp_path):
    url, state = mirror
    for _ in range(2):
        jars = delta_jars(SparkSettings(maven_url=url, jars_dir=tmp_path))
    assert {jar.read_bytes() for jar in jars} == {b"jar"}
    assert len(state["asked"]) == 2 * len(jars)


def test_a_damaged_download_is_not_kept(mirror, tmp_path):
    url, state = mirror
    state["checksum"] = b"0"
    with pytest.raises(UserError, match=r"spark\.jars_dir"):
        delta_jars(SparkSettings(maven_url=url, jars_dir=tmp_path))
    assert not list(tmp_path.iterdir())
