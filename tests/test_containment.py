"""A page or a client that takes too much fails alone, and a lack of ours is not put down to a page."""

import contextlib
import os
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import article, eventually

SPANS = "<table><tr><th>a<th>b<tr>" + f"<td rowspan=0>{'apples ' * 25}" * 60 + "<tr><td>1" * 100_000 + "</table>"


def children(server, word):
    """The ids of the server's own children that have `word` on their command line."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
            if parent == server.process.pid and word in (process / "cmdline").read_text():
                found.append(int(process.name))
    return found


def test_a_page_that_inflates_fails_alone_and_a_large_one_is_read(start, web):
    server = start()
    large = article(f"<table>{'<tr><td>pear<td>12<td>north' * 200_000}</table>")
    pages = [web.page(article(SPANS)), web.page(large), web.page()]
    with ThreadPoolExecutor() as pool:
        inflated, read, small = pool.map(lambda page: server.post("markdown", page.url), pages)
    assert (inflated.json()["reason"], read.text.count("pear"), small.status_code) == ("too_large", 200_000, 200)
    assert [len(page.visits) for page in pages] == [1, 1, 1] and server.used() == 2


def test_a_converter_that_is_killed_costs_a_second_try(start, web):
    server, page = start(), web.page()
    [converter] = children(server, "--convert")
    os.kill(converter, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        text = pool.submit(server.text, "markdown", page.url)
        eventually(lambda: page.visits)
        web.closing.wait(0.5)
        os.kill(converter, signal.SIGKILL)
        assert "north hedge" in text.result()
    assert (len(page.visits), server.used()) == (2, 1)


def test_a_converter_ends_at_the_deadline_and_with_its_server(start, web):
    server = start(page_timeout="1s")
    [stuck] = children(server, "--convert")
    os.kill(stuck, signal.SIGSTOP)
    assert server.post("markdown", web.page().url).json()["reason"] == "timeout"
    server.text("markdown", web.page().url)
    [idle] = children(server, "--convert")
    server.stop(signal.SIGKILL)

    def has_ended(pid):
        with contextlib.suppress(OSError):
            return not Path(f"/proc/{pid}/cmdline").read_text()
        return True

    eventually(lambda: has_ended(stuck) and has_ended(idle), 10)


def test_a_page_that_fills_the_browser_fails_alone(start, web):
    server = start(browser_memory="700")
    greedy = web.page(article(after="<script>for (const all = []; ; ) all.push(new Uint8Array(2e7).fill(1))</script>"))
    with ThreadPoolExecutor() as pool:
        bystander = pool.submit(server.text, "html", web.page().url, page_options={"delay": 4000})
        assert server.post("html", greedy.url).json()["reason"] == "too_large"
        assert "north hedge" in bystander.result()


def test_a_long_wait_for_a_tab_costs_no_second_visit(start, web):
    server = start(browser_tabs="1", page_timeout="4s")
    pages = [web.page() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda page: server.text("html", page.url, page_options={"delay": 1500}), pages))
    assert [len(page.visits) for page in pages] == [1] * 8


def test_silent_connections_keep_nobody_out(start, web):
    server = start()
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    host, port = server.url.removeprefix("http://").split(":")
    with contextlib.ExitStack() as stack:
        for n in range(400):
            silent = stack.enter_context(socket.create_connection((host, int(port)), timeout=20))
            silent.sendall(b"GET /health HTTP/1.1\r\n" * (n % 2))
        assert server.http.get("/health", timeout=20).status_code == 200
        assert "north hedge" in server.text("markdown", web.page().url)


def test_an_emptied_database_is_not_taken_for_a_new_one(start):
    server = start()
    server.stop()
    (server.folder / "data/fetchonce.db").write_bytes(b"")
    with pytest.raises(AssertionError, match="fetchonce.db is empty or gone"):
        server.start()
