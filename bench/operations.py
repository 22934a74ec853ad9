"""Every operation and interface, on a small page and on a large one."""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fake_model import FakeModel
from rig import Caller, Rig, Rows, median_ms, megabytes, peak_megabytes, seconds
from support import BINARY, OPERATOR, article

OPERATIONS = "markdown meta links html technologies keywords summarize extract console screenshot pdf scrape lighthouse"
OPTIONS: dict[str, dict[str, object]] = {
    "extract": {"fields": [{"name": "kind"}]},
    "scrape": {"operations": "markdown,meta,screenshot"},
}


def manual(size: int) -> str:
    """A long document of about `size` bytes."""

    def section(n: int) -> str:
        rows = "".join(f"<tr><td>row {n}.{row}</td><td>{n * row} kg</td></tr>" for row in range(3))
        text = (
            f"The crew prunes row {n} in week {n % 52}, and <a href='/rows/{n}'>notes</a> what the frost has done. " * 4
        )
        return f"<section class=part><h2>Row {n}</h2><p>{text}</p><pre>prune({n});\n  stack();</pre><table>{rows}</table></section>"

    return article("".join(map(section, range(size // len(section(1000))))))


def each(rig: Rig) -> Rows:
    model = FakeModel(rig.web)
    model.says({"kind": "Cox"})
    urls = rig.web.page().url, rig.web.page(manual(500_000)).url
    with rig.server() as plain, rig.server(**model.settings) as modelled:
        for name in OPERATIONS.split():
            caller = Caller(modelled if name in ("summarize", "extract") else plain)
            calls = (
                partial(caller.ok, f"/{name}", url=url, sync=True, max_age=0, **OPTIONS.get(name, {})) for url in urls
            )
            small, large = (median_ms(call, 1 if name == "lighthouse" else 3) for call in calls)
            yield f"`{name}`: a small page, and 500 kB", f"{small:,.0f} ms, {large:,.0f} ms", "", "", ""

        def command(url: str, **settings: str) -> None:
            subprocess.run([BINARY, "markdown", url, "--max-age=0"], env=settings, check=True, capture_output=True)

        def tool(url: str) -> None:
            call = {"name": "fetch_markdown", "arguments": {"url": url, "max_age": 0}}
            assert b"Orchard" in mcp.ok("/mcp", jsonrpc="2.0", id=1, method="tools/call", params=call)

        mcp, admin = Caller(plain), Caller(plain, OPERATOR)
        mcp.headers |= {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        tokens = {url: plain.post("markdown", url).headers["x-result-token"] for url in urls}
        project = f"/admin/projects/{plain.project['id']}"
        interfaces: dict[str, Callable[[str], object]] = {
            "`fetchonce markdown` alone": partial(command, FETCHONCE_CONNECT_TO=f"*={rig.web.address}"),
            "`fetchonce markdown` with a server": partial(
                command, FETCHONCE_URL=plain.url, FETCHONCE_API_KEY=plain.key
            ),
            "MCP `fetch_markdown`": tool,
            "The dashboard's Markdown preview": lambda url: admin.ok(f"{project}/requests/{tokens[url]}/preview"),
        }
        for name, action in interfaces.items():
            small, large = (median_ms(partial(action, url), 5) for url in urls)
            yield name, f"{small:,.0f} ms, {large:,.0f} ms", "", "", ""
        views = (
            median_ms(partial(admin.ok, f"{project}/{view}"), 5) for view in ("days", "requests", "deliveries", "keys")
        )
        yield (
            "The data of its usage, history, webhooks and settings",
            ", ".join(f"{ms:.1f} ms" for ms in views),
            "",
            "",
            "",
        )

    for size in (2_500_000, 25_000_000):
        with rig.server() as server:
            server.text("markdown", urls[0])
            html, idle = manual(size), megabytes(server.process.pid)
            convert = partial(server.text, "markdown", rig.web.page(html).url, max_age=0)
            peak, took = peak_megabytes(server.process.pid, convert) - idle, seconds(convert)
        yield (
            f"Markdown of {len(html) / 1e6:.1f} MB",
            f"{took:.2f} s, {peak:.0f} MB",
            "",
            f"{peak * 2**20 / len(html):.1f} times the page",
            "at most 20",
        )


def batch(rig: Rig) -> Rows:
    sites = [rig.web.site() for _ in range(100)]
    with rig.server() as server:
        listed = Path(server.folder / "list.txt")
        listed.write_text("\n".join(rig.web.page(url=f"{site}/{n}").url for site in sites for n in range(100)))
        settings = os.environ | {"FETCHONCE_URL": server.url, "FETCHONCE_API_KEY": server.key}
        run = partial(
            subprocess.run,
            [BINARY, "batch", listed, "--out", server.folder / "out"],
            env=settings,
            check=True,
            capture_output=True,
        )
        first, again = seconds(run), seconds(run)
        yield (
            "`fetchonce batch` of 10,000 addresses, and the same again",
            f"{first:.1f} s, {again:.1f} s; {server.used():,} credits",
            "",
            "",
            "",
        )
