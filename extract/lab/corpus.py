"""Folders of saved pages, and the Rust program that reads them.

A corpus is a folder with `truth.jsonl` (one page a line: `id`, `url`, `text`) and `pages/<id>.html.gz`.
"""

import gzip
import json
import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# Manuals that are listed apart, but that one program made.
SAME_GENERATOR = {"django": "sphinx", "ja-zh-de": "docbook"}


@dataclass(frozen=True)
class Page:
    corpus: str
    html: Path
    truth: dict[str, Any]
    is_copy: bool = False

    @property
    def url(self) -> str:
        return self.truth["url"] or "http://example.com/"

    @property
    def is_manual(self) -> bool:
        return "optional" in self.truth

    @property
    def site(self) -> str:
        """A manual's generator, or the registered name, roughly, so that a site's subdomains stay together."""
        if self.is_manual:
            return SAME_GENERATOR.get(self.truth["page_type"], str(self.truth["page_type"]))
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


def plain_copy(page: Page) -> Page:
    """The page as it would be if written by hand: with its tags and words, but no names and no metadata."""
    html = page.html.read_text("utf-8", "replace")
    html = re.sub(r"(?is)<(script|style)\b.*?</\1>|<meta\b[^>]*>", "", html)
    html = re.sub(r"""(?i)\s(class|id|role|item\w+|aria-label|data-[\w-]+)=("[^"]*"|'[^']*')""", "", html)
    path = page.html.with_suffix(".plain.html")
    path.write_text(html, "utf-8")
    return replace(page, html=path, is_copy=True)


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
