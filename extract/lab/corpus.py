"""Folders of saved pages, and the Rust program that reads them.

A corpus is a folder with `truth.jsonl` (one page a line: `id`, `url`, `text`) and `pages/<id>.html.gz`.
"""

import gzip
import json
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Page:
    corpus: str
    html: Path
    truth: dict[str, Any]

    @property
    def url(self) -> str:
        return self.truth["url"] or "http://example.com/"

    @property
    def site(self) -> str:
        """The registered name, roughly, so that a site's subdomains stay together."""
        parts = (urlsplit(self.url).hostname or "").split(".")
        return ".".join(parts[-3:] if len(parts[-1]) == 2 and len(parts[-2]) <= 3 else parts[-2:])

    def job(self, task: str, **more: Path | None) -> dict[str, str]:
        paths = {name: str(path) for name, path in more.items() if path}
        return {"task": task, "html": str(self.html), "url": self.url, **paths}


def load(corpora: Iterable[Path], scratch: Path) -> list[Page]:
    pages = []
    for corpus in corpora:
        with (corpus / "truth.jsonl").open(encoding="utf-8") as lines:
            for truth in map(json.loads, lines):
                html = scratch / f"{corpus.name}-{truth['id']}.html"
                html.write_bytes(gzip.decompress((corpus / f"pages/{truth['id']}.html.gz").read_bytes()))
                pages.append(Page(corpus.name, html, truth))
    return pages


def run(jobs: Iterable[dict[str, str]]) -> list[Any]:
    """Each job's `result`, and the `ms` that it took."""
    lines = "".join(json.dumps(job) + "\n" for job in jobs).encode()
    done = subprocess.run([os.environ["LAB"]], input=lines, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def save(pages: list[Page], answers: list[Any], out: Path) -> None:
    """Writes each result to `out/<corpus>/<id>.md`."""
    for page, answer in zip(pages, answers, strict=True):
        (out / page.corpus).mkdir(parents=True, exist_ok=True)
        (out / page.corpus / f"{page.truth['id']}.md").write_text(answer["result"], encoding="utf-8")
