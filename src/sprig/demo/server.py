"""The demo's server: the page's files, and its actions as JSON. It answers this machine alone."""

import errno
import json
import re
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from pydantic import ValidationError

from sprig.demo.actions import Actions, Reply
from sprig.errors import InputChanged, SprigError, Undrawable

LOOPBACK = "127.0.0.1"
PORTS = range(7860, 7960)
MAX_UPLOAD, MAX_REQUEST = 2**28, 2**23
PAGE = Path(__file__).parent / "page"
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
_THIS_MACHINE = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")


class Demo(ThreadingHTTPServer):
    def __init__(self, actions: Actions, port: int) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.actions, self.url = actions, f"http://{LOOPBACK}:{self.server_port}/"
        # One at a time: the actions share the model, its kernels' threads and the warning filters.
        self.worker = ThreadPoolExecutor(1)


def listen(actions: Actions, port: int | None = None) -> Demo:
    """On `port`, or else on the first free one of `PORTS`."""
    for choice in PORTS if port is None else [port]:
        try:
            return Demo(actions, choice)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise SprigError(f"port {choice} is in use: choose another with --port")


class _Handler(BaseHTTPRequestHandler):
    server: Demo

    def do_GET(self) -> None:
        files = {f"/{file.name}": file for file in PAGE.iterdir()} | {"/": PAGE / "index.html"}
        file = files.get(self.path.partition("?")[0])
        if not self._is_ours():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif file is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(HTTPStatus.OK, TYPES[file.suffix], file.read_bytes())

    def do_POST(self) -> None:
        if not self._is_ours():
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        try:
            status, reply = HTTPStatus.OK, self._answer(self.path.removeprefix("/api/"))
        except (SprigError, OSError) as error:
            status = HTTPStatus.BAD_REQUEST
            reply = {"error": str(error), "undrawable": isinstance(error, Undrawable)}
        except ValidationError, json.JSONDecodeError, UnicodeDecodeError:
            status, reply = HTTPStatus.BAD_REQUEST, {"error": "the request is not understood"}
        self._send(status, "application/json", json.dumps(reply).encode())

    def log_message(self, format: str, *args: object) -> None:
        """The terminal is kept for faults."""

    def _is_ours(self) -> bool:
        """Not from another site that is open in the browser, even under a name that leads here."""
        host = self.headers.get("Host", "")
        origin = self.headers.get("Origin", f"http://{host}")
        return bool(_THIS_MACHINE.fullmatch(host)) and origin == f"http://{host}"

    def _answer(self, name: str) -> Reply:
        actions = self.server.actions
        if name.startswith("upload/"):
            given = unquote(name.removeprefix("upload/"))
            suffix = re.search(r"\.\w{1,8}\Z", given, re.ASCII)  # some formats are known only by it
            with TemporaryDirectory(prefix="sprig-demo-") as folder:
                path = Path(folder, "upload" + (suffix[0] if suffix else ""))
                path.write_bytes(self._body(MAX_UPLOAD))
                return self._run(partial(actions.upload, path, given))
        arguments = json.loads(self._body(MAX_REQUEST))
        if name == "about":
            return self._run(actions.about)
        if name not in ("draw", "understand", "change", "save") or not isinstance(arguments, dict):
            raise SprigError("the request is not understood")
        return self._run(partial(getattr(actions, name), **arguments))

    def _body(self, limit: int) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > limit:
            raise SprigError(f"the limit is {limit // 2**20} MiB")
        return self.rfile.read(int(length))

    def _run(self, action: Callable[[], Reply]) -> Reply:
        return self.server.worker.submit(_with_notes, action).result()

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        self.wfile.write(body)


def _with_notes(action: Callable[[], Reply]) -> Reply:
    with warnings.catch_warnings(record=True, category=InputChanged, action="always") as log:
        reply = action()
    changes = (str(each.message) for each in log or () if issubclass(each.category, InputChanged))
    return reply | {"notes": list(dict.fromkeys(changes))}
