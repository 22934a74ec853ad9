"""What every part of the benchmark uses."""

import gzip
import http.client
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from support import Server, Web

Rows = Iterator[tuple[str, str, str, str, str]]


class Rig:
    def __init__(self, folder: Path) -> None:
        self.web = Web()
        files = sorted(path for path in folder.rglob("*") if path.name.endswith((".html", ".htm", ".html.gz")))
        if not files:
            sys.exit(f"{folder} has no saved pages")
        self.pages = [
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
        ]

    def publish(self, count: int, by_name: bool = True) -> list[str]:
        """An even sample of the pages. Peers are given the listener's own address, as they have no routes."""
        sample = self.pages[:: max(1, len(self.pages) // count)][:count]
        own = f"http://{self.web.address}"
        return [self.web.page(page, "" if by_name else f"{own}/{next(self.web.sites)}/").url for page in sample]

    @contextmanager
    def server(self, **settings: str) -> Iterator[Server]:
        with tempfile.TemporaryDirectory() as folder:
            server = Server(Path(folder), self.web, **settings)
            try:
                yield server
            finally:
                server.stop()


class Caller:
    """One connection, with less overhead than a full client has."""

    def __init__(self, server: Server, bearer: str = "") -> None:
        self.connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        self.headers = {"authorization": f"Bearer {bearer or server.key}"}

    def call(self, path: str, **body: Any) -> tuple[http.client.HTTPResponse, bytes]:
        self.connection.request(
            "POST" if body else "GET", path, json.dumps(body).encode() if body else None, self.headers
        )
        response = self.connection.getresponse()
        return response, response.read()

    def ok(self, path: str, **body: Any) -> bytes:
        response, content = self.call(path, **body)
        assert response.status == 200, content[:300]
        return content


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def median_ms(action: Callable[[], object], times: int) -> float:
    return 1000 * statistics.median(seconds(action) for _ in range(times))


def megabytes(pid: int) -> float:
    """What a process and its descendants hold, with shared pages counted once."""
    total, root = 0, psutil.Process(pid)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def peak_megabytes(pid: int, action: Callable[[], object]) -> float:
    peak = 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(action)
        while not running.done():
            peak = max(peak, megabytes(pid))
            time.sleep(0.02)
        running.result()
    return peak
