"""From a page's labelled main text to a label for each of its blocks."""

import re
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

RUN = 3
MOST_CANDIDATES = 30


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def label(blocks: list[list[str]], truth: list[str]) -> list[float]:
    """The share of each block's words that are main content. A word of the truth counts once."""
    page = [word for block in blocks for word in block]
    starts = [0, *accumulate(map(len, blocks))]
    matched, used = tile(page, truth, starts)
    counts = [sum(matched[start:end]) for start, end in pairwise(starts)]

    # What the labeller reworded or reordered is looked for near what was found, nearest first.
    spare = Counter(word for word, is_used in zip(truth, used, strict=True) if not is_used)
    distances = [0 if count * 2 > len(block) else len(blocks) for count, block in zip(counts, blocks, strict=True)]
    for order in (range(1, len(blocks)), range(len(blocks) - 2, -1, -1)):
        for index in order:
            distances[index] = min(distances[index], distances[index - order.step] + 1)
    for index in sorted(range(len(blocks)), key=distances.__getitem__):
        rest = Counter(page[at] for at in range(starts[index], starts[index + 1]) if not matched[at])
        found, size = rest & spare, len(blocks[index])
        if counts[index] + found.total() >= 0.75 * size and (distances[index] <= 6 or size >= 6):
            counts[index] += found.total()
            spare.subtract(found)
    return [count / max(1, len(block)) for count, block in zip(counts, blocks, strict=True)]


def tile(page: list[str], truth: list[str], starts: list[int]) -> tuple[list[bool], list[bool]]:
    """Pairs off the runs of words that both have, longest first. Returns the paired words of each."""
    places = defaultdict(list)
    for at in range(len(truth) - RUN + 1):
        places[tuple(truth[at : at + RUN])].append(at)
    runs = []
    for here in range(len(page) - RUN + 1):
        for there in places.get(tuple(page[here : here + RUN]), [])[:MOST_CANDIDATES]:
            if here == 0 or there == 0 or page[here - 1] != truth[there - 1]:
                length, most = RUN, min(len(page) - here, len(truth) - there)
                while length < most and page[here + length] == truth[there + length]:
                    length += 1
                runs.append((-length, here, there))
    matched, used, edges = [False] * len(page), [False] * len(truth), set(starts)
    for negative, here, there in sorted(runs):
        free = [step for step in range(-negative) if not matched[here + step] and not used[there + step]]
        if len(free) > RUN or (len(free) == RUN and here in edges):
            for step in free:
                matched[here + step] = used[there + step] = True
    return matched, used
