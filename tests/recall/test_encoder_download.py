"""The first recall fetches the real encoder, here from a hub of our own."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from keepmind import Settings
from tests.support.stores import user


@pytest.fixture
def hub():
    names = ("tokenizer.json", "onnx/model_quantized.onnx")
    files = {name: Path(hf_hub_download(Settings().recall.encoder, name)).read_bytes() for name in names}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.file = files[re.sub(r".*/resolve/\w+/", "", self.path)]
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{len(self.file)}"')
            self.send_header("Content-Length", str(len(self.file)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.file)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_first_recall_downloads_the_encoder_with_a_progress_bar(hub, tmp_path, open_memory):
    open_memory(tmp_path / "m.db").caller("owner").conversations.open().append([user("The parcel arrived damaged.")])
    variables = os.environ | {"HF_ENDPOINT": hub, "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = [sys.executable, "-m", "keepmind", "recall", "a broken package", "--db", tmp_path / "m.db"]
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=variables) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # How Linux ends a terminal's output.
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        assert b"The parcel arrived damaged." in process.stdout.read()
    assert re.search(rb"model_quantized\.onnx: 100%\|", shown)
