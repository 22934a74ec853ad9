"""Measures what F1 cannot see: CPU time beside a peer, structure, pictures, word order and metadata."""

import argparse
import json
import re
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import unquote

import corpus
import lxml.etree
import lxml.html
from labels import words
from markdown_it import MarkdownIt

TASKS = ("markdown", "peer", "meta", "sign_of_more")
SHORTEST_PROSE = 25
GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def tree(html: str) -> Any:
    root = lxml.html.document_fromstring(html.encode() or b"<p>", lxml.html.HTMLParser(encoding="utf-8"))
    for element in root.iter("br", "div", "p", "li"):
        element.tail = "\n" + (element.tail or "")
    for element in list(root.iter("script", "style", "svg", "template", "noscript")):
        element.drop_tree()
    return root


def squashed(text: str) -> str:
    return "".join(words(text))


def listings(root: Any) -> list[list[str]]:
    """Each code block's lines, with their indents."""
    texts = (pre.text_content().replace("\xa0", " ") for pre in root.iter("pre"))
    return [unnumbered([line.rstrip() for line in text.splitlines() if line.strip()]) for text in texts]


def unnumbered(lines: list[str]) -> list[str]:
    """Without line numbers, which are not code."""
    starts = [re.match(r" *\d*", line)[0] for line in lines]  # type: ignore[index]
    is_numbered = len(lines) > 1 and all(start.strip() for start in starts) and starts[0].strip() == "1"
    bare = [re.sub(rf"^ *{start.strip()}", "", line) for start, line in zip(starts, lines, strict=True)]
    return [line for line in bare if line] if is_numbered else lines


def rows(root: Any) -> list[list[str]]:
    """Each table row's cells that have words."""
    plain = (row for row in root.iter("tr") if row.find(".//table") is None)
    return [[text for cell in row.iterchildren("td", "th") if (text := squashed(cell.text_content()))] for row in plain]


def structure(page: corpus.Page, markdown: str, tally: Counter[str]) -> None:
    """Counts the labelled code blocks and rows, those that a Markdown reader gets at all, and those intact."""
    source, output = tree(page.html.read_text("utf-8", "replace")), tree(GFM.render(markdown))
    truth, given = squashed(page.truth["text"]), squashed(output.text_content())
    fenced = [[line.strip("\n") for line in lines] for lines in listings(output)]
    celled = ["|" + "|".join(cells) + "|" for cells in rows(output)]
    found = [("code", lines, lines in fenced) for lines in listings(source) if len(lines) > 1]
    found += [
        ("rows", cells, any(f"|{'|'.join(cells)}|" in row for row in celled))
        for cells in rows(source)
        if len(cells) > 1
    ]
    for kind, parts, is_intact in found:
        text = squashed(" ".join(parts))
        if len(text) >= 12 and text in truth:
            tally.update({kind: 1, f"{kind} given": is_intact or text in given, f"{kind} intact": is_intact})

    # A pair of neighbouring words that the page has once marks a place in it.
    def pairs(root: Any) -> list[tuple[str, str]]:
        found = words(" ".join(root.itertext()))
        return list(pairwise(found))

    in_source, in_output = pairs(source.body if source.find("body") is not None else source), pairs(output)
    counts = Counter(in_source), Counter(in_output)
    places = {pair: at for at, pair in enumerate(in_source) if counts[0][pair] == counts[1][pair] == 1}
    order = [places[pair] for pair in in_output if pair in places]
    tally.update({"pairs": len(order[1:]), "in order": sum(a < b for a, b in pairwise(order))})


def pictures(page: corpus.Page, markdown: str, tally: Counter[str]) -> None:
    """Counts the pictures that have wanted prose before and after them, and those of them that are kept.

    An avatar between two posts has that too, so those with nothing unwanted in between are also counted apart.
    """
    truth = squashed(page.truth["text"])
    given = unquote(markdown)
    waiting: list[list[str]] = []
    follows_wanted = is_unbroken = False
    for event, element in lxml.etree.iterwalk(tree(page.html.read_text("utf-8", "replace")), events=("start", "end")):
        if event == "start" and element.tag == "img" and (names := file_names(element)):
            waiting.append(names)
        text = squashed((element.text if event == "start" else element.tail) or "")
        if not text or element.xpath("ancestor::figure | ancestor-or-self::figcaption"):
            continue
        is_wanted = text in truth
        is_unbroken &= is_wanted
        if len(text) >= SHORTEST_PROSE:
            for names in waiting if follows_wanted and is_wanted else []:
                is_kept = any(name in given for name in names)
                for kind in ["pictures", "pictures in the text"][: 1 + is_unbroken]:
                    tally.update({kind: 1, f"{kind} kept": is_kept})
            waiting, follows_wanted, is_unbroken = [], is_wanted, True


def file_names(image: Any) -> list[str]:
    """What the picture's file may be called. An icon, a tracker and a hidden picture have no names."""
    is_small = any(re.fullmatch(r"([12]?\d|3[012])(px)?", image.get(side, "")) for side in ("width", "height"))
    is_hidden = image.xpath("ancestor-or-self::*[@hidden or contains(translate(@style, ' ', ''), 'display:none')]")
    if is_small or is_hidden or "emoji" in image.get("class", ""):
        return []
    sources = [value for name, value in image.items() if re.search("src|original|lazy", name)]
    addresses = [word for value in sources if not value.startswith("data:") for word in value.split()]
    names = (unquote(address).split("?")[0].rstrip(",/").rsplit("/")[-1] for address in addresses)
    return [name for name in names if not re.fullmatch(r"[\d.]*[wx]?|true|false|lazy", name)]


def metadata(truth: dict[str, Any], meta: dict[str, Any]) -> dict[str, bool]:
    def plain(text: str | None) -> str:
        return " ".join((text or "").lower().split())

    names = plain(", ".join(author["name"] for author in meta.get("authors", [])))
    right = {
        "title": plain(truth.get("title")) == plain(meta.get("title")),
        "author": plain(truth.get("author")) in names,
        "date": (truth.get("date") or "")[:10] == (meta.get("published_at") or "")[:10],
    }
    is_day = re.match(r"\d{4}-\d\d-\d\d", truth.get("date") or "")
    return {field: is_right for field, is_right in right.items() if truth.get(field) and (field != "date" or is_day)}


def main(folder: Path, out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pages = corpus.load([folder], Path(scratch))
        # Page by page in turn, so that a busy machine slows both alike.
        answers = corpus.run(page.job(task) for page in pages for task in TASKS)
        ours, peers, metas, signs = (answers[start :: len(TASKS)] for start in range(len(TASKS)))
        tally = Counter[str]()
        for page, answer, meta in zip(pages, ours, metas, strict=True):
            markdown = (out / folder.name / f"{page.truth['id']}.md").read_text("utf-8") if out else answer["result"]
            structure(page, markdown, tally)
            pictures(page, markdown, tally)
            for field, is_right in metadata(page.truth, json.loads(meta["result"] or "{}")).items():
                tally.update({field: 1, f"{field} right": is_right})
    own, peer = (fmean(answer["ms"] for answer in of) for of in (ours, peers))
    print(f"ms a page: {own:.2f}; rs-trafilatura {peer:.2f}, which is {peer / own:.1f} times as much")
    found = Counter(sign["result"] for sign in signs if sign["result"])
    print(f"render: auto takes {found.total() / len(pages):.1%} to the browser: {dict(found)}")
    ratios = [(f"{kind} intact", whole) for kind in ("code", "rows") for whole in (f"{kind} given", kind)]
    for part, whole in [
        *ratios,
        *((f"{kind} kept", kind) for kind in ("pictures in the text", "pictures")),
        ("in order", "pairs"),
        *((f"{field} right", field) for field in ("title", "author", "date")),
    ]:
        if tally[whole]:
            print(f"{part}: {tally[part] / tally[whole]:.2%} of {tally[whole]} {whole}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, help="judge the cross-validated Markdown that training wrote here")
    main(**vars(parser.parse_args()))
