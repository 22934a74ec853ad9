"""A page as training data: its blocks, how much each is wanted, and how much that matters."""

import zlib
from dataclasses import dataclass
from typing import Any, TypeAlias

import corpus
import numpy as np
from labels import label, words
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]

FOLDS = 5
# `Kind` in model.rs has their numbers.
KINDS = ["article", "documentation", "forum", "product", "collection", "listing", "service"]
# A manual has thousands of blocks that are all alike, so a sample stands for them.
MOST_WANTED_BLOCKS = 120


@dataclass
class Example:
    page: corpus.Page
    # What the Rust program's `blocks` task says of the page.
    found: dict[str, Any]
    labels: Floats
    weights: Floats

    @property
    def kind(self) -> int:
        return KINDS.index("documentation" if self.page.is_manual else self.page.truth["page_type"])


def folds_of(pages: list[corpus.Page]) -> list[int]:
    """A site is in one fold, and so are all the manuals that one generator made."""
    generators = sorted({page.site for page in pages if page.is_manual})
    return [(generators.index(p.site) if p.is_manual else zlib.crc32(p.site.encode())) % FOLDS for p in pages]


def example(page: corpus.Page, found: dict[str, Any]) -> Example:
    texts = [words(text) for text in found["texts"]]
    truth = words(page.truth["text"])
    labels = np.array(label(texts, truth))
    sizes = np.array([len(text) for text in texts])
    # A block weighs what it can do to its page's score. Pages whose label is not in them count little.
    trust = min(1, 0.1 + float(labels @ sizes) / max(1, len(truth))) ** 2
    weights = 1000 * trust * np.minimum(1.8 * (sizes + 1) ** 0.8 / max(250, len(truth)), 0.08)
    if page.is_manual:
        weights = manual_weights(page, texts, labels, weights)
    return Example(page, found, labels, weights / 2 if page.is_copy else weights)


def manual_weights(page: corpus.Page, texts: list[list[str]], labels: Floats, weights: Floats) -> Floats:
    """A manual is scored by its blocks, however short, and not at all by its optional ones."""
    is_wanted = labels > 0.5
    weights = np.where(is_wanted, (weights + weights[is_wanted].mean()) / 2, weights)
    optional = "".join(words(page.truth["optional"]))
    is_free = [
        not text or (not wanted and "".join(text) in optional) for text, wanted in zip(texts, is_wanted, strict=True)
    ]
    weights[is_free] = 0
    for group in (is_wanted, ~is_wanted):
        step = -(-int(group.sum()) // MOST_WANTED_BLOCKS)
        if step > 1:
            # The first and last blocks are the hard ones, so they are always taken.
            middle = np.flatnonzero(group)[10:-10]
            weights[middle] *= np.where(np.arange(len(middle)) % step == 0, step, 0)
    return weights / 2


def furniture(example: Example, spans: list[list[int]]) -> tuple[Floats, Floats]:
    """Labels and weights for a page's regions, given each one's blocks and its parent's. Those amid content count."""
    start, end, parent_start, parent_end = np.array(spans, dtype=int).reshape(-1, 4).T
    lengths = np.array([len(text.encode()) + 1 for text in example.found["texts"]])
    length, wanted, weight = (np.r_[0, of.cumsum()] for of in (lengths, lengths * example.labels, example.weights))
    own_length = length[end] - length[start]
    parent_share = (wanted[parent_end] - wanted[parent_start]) / (length[parent_end] - length[parent_start])
    counts = (parent_share > 0.3) & (own_length < 0.6 * wanted[-1])
    labels = np.clip(1 - (wanted[end] - wanted[start]) / own_length, 0, 1)
    # The manuals' labels are exact, where those of the open web leave out much that a reader would miss.
    return labels, counts * np.minimum(weight[end] - weight[start], 40) * (2 if example.page.is_manual else 1)
