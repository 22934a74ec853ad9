"""Pages that are very large or take all that they can, while another organization converts one of 1.5 MB."""

import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from rig import Caller, Rig, Rows, peak_megabytes, seconds
from support import Server, article

PARAGRAPH = "<p>The pickers start at the north hedge, where the <a href=/x>frost</a> lies longest in the year.</p>"


def inflating_pdf(mebibytes: int) -> bytes:
    packer = zlib.compressobj(9)
    start, spaces = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (b"BT ET", b" " * 2**20))
    stream = start + spaces * mebibytes
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>>",
        b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(stream), stream),
    ]
    file, index = b"%PDF-1.5\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    return file + index + b"trailer<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(file)


def cases() -> dict[str, tuple[str | bytes, str, dict[str, Any]]]:
    spans = f"<td rowspan=0>{'apple ' * 30}" * 60 + "<tr><td>1" * 1_000_000
    greedy = "<script>for (const all = []; ; ) all.push(new Uint8Array(2e8).fill(1))</script>"
    tall = {"screenshot_options": {"device_scale_factor": 3}}
    return {
        "24 MB of prose": (article(PARAGRAPH * 240_000), "markdown", {}),
        "A million rows under 60 cells that span them": (article(f"<table><tr><th>a<th>b<tr>{spans}"), "markdown", {}),
        "Six million elements": (article("<p>a" * 6_000_000), "markdown", {}),
        "A PDF that inflates to 20 GB": (inflating_pdf(20_000), "markdown", {}),
        "A script that fills the memory": (article(after=greedy), "html", {}),
        "A screenshot of 170 megapixels": (article(PARAGRAPH * 900), "screenshot", tall),
    }


def burst(rig: Rig, server: Server, key: str, case: tuple[str | bytes, str, dict[str, Any]], found: list[str]) -> None:
    body, operation, options = case
    url, small = rig.web.page(body).url, rig.web.page(article(PARAGRAPH * 15_000)).url

    def outcome(n: int) -> str:
        answer = server.post(operation, f"{url}?{n}", **options)
        return "read" if answer.is_success else str(answer.json()["reason"])

    with ThreadPoolExecutor(6) as pool:
        outcomes, slowest = [pool.submit(outcome, n) for n in range(6)], 0.0
        while not all(running.done() for running in outcomes):
            convert = partial(Caller(server, key).ok, "/markdown", url=small, sync=True, max_age=0)
            slowest = max(slowest, seconds(convert))
            time.sleep(1)
    found += [", ".join({running.result() for running in outcomes}), f"the other page {slowest:.2f} s"]


def each(rig: Rig) -> Rows:
    for name, case in cases().items():
        with rig.server(sync_wait="190s") as server:
            org = server.admin("POST", "/orgs", name="Others")
            key, found = server.admin("POST", f"/orgs/{org['id']}/projects", name="Pears")["api_key"], list[str]()
            began = time.perf_counter()
            peak = peak_megabytes(server.process.pid, partial(burst, rig, server, key, case, found))
            took = time.perf_counter() - began
        yield f"{name}, six at once", f"{found[0]}; {took:.0f} s, {peak:.0f} MB", found[1], "", "under 2,048 MB"
