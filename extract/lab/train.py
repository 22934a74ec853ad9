"""Trains the content model, and writes what it gives on sites that it was not trained on.

The sites are split into folds. Each stage learns from what the stages before it said of pages that
they had not seen, as will be the case in use.
"""

import argparse
import json
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import corpus
import lightgbm
import numpy as np
from labels import label, words
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

MODEL = Path(__file__).parent.parent / "src/content/model.json"
FOLDS = 5
BUCKETS = 1 << 17
DEPTH = 6
# A token that fewer sites use says more about those sites than about pages.
FEWEST_SITES = 8
TREES = {"first": 160, "second": 160}
BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.12,
    "extra_trees": True,
    "max_depth": DEPTH,
    "num_leaves": 48,
    "min_data_in_leaf": 100,
    "min_sum_hessian_in_leaf": 100,
    "lambda_l2": 300,
    "feature_fraction": 0.35,
    "max_bin": 63,
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 1,
    "verbosity": -1,
}

Floats: TypeAlias = NDArray[np.floating[Any]]


class Training:
    def __init__(self, pages: list[corpus.Page], scratch: Path) -> None:
        self.pages, self.scratch = pages, scratch
        self.folds = [zlib.crc32(page.site.encode()) % FOLDS for page in pages]
        # One model without each fold, and a last one from all of them.
        self.models: list[dict[str, Any]] = [{"first": [], "second": []} for _ in range(FOLDS + 1)]
        self.blocks = [answer["result"] for answer in corpus.run(page.job("blocks") for page in pages)]
        self.labels, self.weights = [], []
        for page, found in zip(pages, self.blocks, strict=True):
            texts, truth = [words(text) for text in found["texts"]], words(page.truth["text"])
            labels, sizes = np.array(label(texts, truth)), np.array([len(text) for text in texts])
            # A block weighs what it can do to its page's score. Pages whose label is not in them count little.
            trust = min(1, 0.1 + float(labels @ sizes) / max(1, len(truth))) ** 2
            self.labels.append(labels)
            self.weights.append(1000 * trust * np.minimum(1.8 * (sizes + 1) ** 0.8 / max(250, len(truth)), 0.08))

    def fit(self, part: str, members: list[int], learn: Callable[[NDArray[np.intp], Floats, Floats], Any]) -> None:
        """Has `learn` make this part of each model, from the rows of the pages numbered `members`."""
        labels, weights = (np.concatenate([of[page] for page in members]) for of in (self.labels, self.weights))
        folds = np.concatenate([np.full(len(self.labels[page]), self.folds[page]) for page in members])
        for left_out, model in enumerate(self.models):
            rows = np.flatnonzero(folds != left_out)
            model[part] = learn(rows, labels[rows], weights[rows])
        print("trained", part, flush=True)

    def linear(self, part: str, column: int, strength: float) -> None:
        bags = [block[column] for found in self.blocks for block in found["tokens"]]
        used = {
            (token, page.site)
            for page, found in zip(self.pages, self.blocks, strict=True)
            for block in found["tokens"]
            for token in block[column]
        }
        common = sorted(token for token, sites in Counter(t for t, _ in used).items() if sites >= FEWEST_SITES)
        sizes = np.array([len(bag) for bag in bags])
        values = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes) if part != "markup" else np.ones(sizes.sum())
        shape = (len(bags), BUCKETS)
        matrix = sparse.csr_matrix((values, [t for bag in bags for t in bag], [0, *sizes.cumsum()]), shape)[:, common]

        def learn(rows: NDArray[np.intp], labels: Floats, weights: Floats) -> list[tuple[int, float]]:
            fitted = LogisticRegression(C=strength, max_iter=80, tol=1e-3).fit(matrix[rows], labels > 0.5, weights)
            pairs = zip(common, fitted.coef_[0].round(2).tolist(), strict=True)
            return [(token, weight) for token, weight in pairs if abs(weight) > 0.01]

        self.fit(part, list(range(len(self.pages))), learn)

    def forest(self, part: str) -> None:
        # Some pages come again with no word, or no class name, known: a page in another language,
        # or one whose names a bundler made up.
        variants = [(page, "") for page in range(len(self.pages))]
        variants += [(page, "words") for page in range(0, len(self.pages), 6)]
        variants += [(page, "markup") for page in range(3, len(self.pages), 12)]
        path = self.scratch / f"{part}.rows"
        files = {blind: self.saved(blind) for blind in ("", "words", "markup")}
        corpus.run(
            self.pages[page].job(f"{part}_rows", model=files[blind][self.folds[page]], rows=path)
            for page, blind in variants
        )
        members = [page for page, _ in variants]
        matrix = np.fromfile(path, np.float32).reshape(sum(len(self.labels[page]) for page in members), -1)

        def learn(rows: NDArray[np.intp], labels: Floats, weights: Floats) -> list[Any]:
            booster = lightgbm.train(BOOSTING, lightgbm.Dataset(matrix[rows], labels, weight=weights), TREES[part])
            return [full_tree(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]

        self.fit(part, members, learn)

    def saved(self, blind: str = "") -> list[Path]:
        paths = [self.scratch / f"{blind}{fold}.json" for fold in range(FOLDS)]
        for path, model in zip(paths, self.models, strict=False):
            path.write_text(json.dumps({**model, blind: []} | ({"sections": []} if blind == "words" else {})))
        return paths


def full_tree(root: dict[str, Any]) -> list[list[float]]:
    """Features, thresholds and leaves, in the layout that `model.rs` reads."""
    features, thresholds, leaves = ([0] * (1 << DEPTH) for _ in range(3))

    def place(node: dict[str, Any], at: int) -> None:
        if at >= 1 << DEPTH:
            leaves[at - (1 << DEPTH)] = round(node["leaf_value"], 4)
            return
        features[at], thresholds[at] = node.get("split_feature", 0), round(node.get("threshold", 0), 4)
        place(node.get("left_child", node), 2 * at)
        place(node.get("right_child", node), 2 * at + 1)

    place(root, 1)
    return [[*features], [*thresholds], [*leaves]]


def main(corpora: list[Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pages = corpus.load(corpora, Path(scratch))
        training = Training(pages, Path(scratch))
        training.linear("markup", 0, strength=0.001)
        training.linear("words", 1, strength=0.03)
        training.linear("sections", 2, strength=0.01)
        training.forest("first")
        training.forest("second")
        models = training.saved()
        jobs = (page.job("markdown", model=models[fold]) for page, fold in zip(pages, training.folds, strict=True))
        corpus.save(pages, corpus.run(jobs), out)
    MODEL.write_text(json.dumps(training.models[FOLDS], separators=(",", ":")) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="where the cross-validated Markdown goes")
    main(**vars(parser.parse_args()))
