"""Trains the content model, and writes what it gives on sites that it was not trained on.

The sites are split into folds. The forests learn from what the linear models said of pages that
those had not seen, as will be the case in use.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import corpus
import examples
import lightgbm
import numpy as np
from examples import FOLDS, Example, Floats
from scipy import sparse
from sklearn.linear_model import LogisticRegression

MODEL = Path(__file__).parent.parent / "src/content/model.json"
BUCKETS = 1 << 17
DEPTH = 6
# A token that fewer sites use says more about those sites than about pages.
FEWEST_SITES = 8
# Each linear model of blocks, and the inverse of how strongly its weights are held down.
LINEAR = {"markup": 0.001, "inline": 0.01, "words": 0.03, "sections": 0.01}
# The linear models that say nothing of a page in another language, or of one whose names a bundler made up.
BLIND = {"": [], "words": ["words", "sections"], "names": ["markup", "inline"]}
BOOSTING = {
    "objective": "cross_entropy",
    "extra_trees": True,
    "max_depth": DEPTH,
    "num_leaves": 48,
    "min_data_in_leaf": 100,
    "min_sum_hessian_in_leaf": 100,
    "feature_fraction": 0.35,
    "max_bin": 63,
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 1,
    "verbosity": -1,
}
FORESTS: dict[str, dict[str, Any]] = {
    "blocks": {"num_iterations": 320, "learning_rate": 0.08, "lambda_l2": 300},
    "furniture": {"num_iterations": 96, "learning_rate": 0.2, "lambda_l2": 100},
}


class Training:
    def __init__(self, pages: list[corpus.Page], scratch: Path) -> None:
        self.scratch = scratch
        self.folds = np.array(examples.folds_of(pages))
        # One model without each fold, and a last one from all of them.
        self.models: list[dict[str, Any]] = [{part: [] for part in FORESTS} for _ in range(FOLDS + 1)]
        found = [answer["result"] for answer in corpus.run(page.job("blocks") for page in pages)]
        with Pool() as pool:
            self.examples: list[Example] = pool.starmap(examples.example, zip(pages, found, strict=True))

    def linear(self, part: str) -> None:
        originals = [(page, of) for page, of in enumerate(self.examples) if not of.page.is_copy]
        used = [(page, block) for page, of in originals for block in np.flatnonzero(of.weights)]
        bags = [self.examples[page].found["bags"][part][block] for page, block in used]
        sites = [self.examples[page].page.site for page, _ in used]
        tokens, matrix = matrix_of(bags, sites, scaled=part != "markup")
        labels = np.array([self.examples[page].labels[block] > 0.5 for page, block in used])
        weights = np.array([self.examples[page].weights[block] for page, block in used])
        folds = self.folds[[page for page, _ in used]]
        for left_out, model in enumerate(self.models):
            rows = np.flatnonzero(folds != left_out)
            fitted = LogisticRegression(C=LINEAR[part], max_iter=80, tol=1e-3)
            fitted.fit(matrix[rows], labels[rows], weights[rows])
            pairs = zip(tokens, fitted.coef_[0].round(2).tolist(), strict=True)
            model[part] = [(token, weight) for token, weight in pairs if abs(weight) > 0.01]

    def kinds(self) -> None:
        bags = [of.found["bags"]["page"] for of in self.examples]
        tokens, matrix = matrix_of(bags, [of.page.site for of in self.examples], scaled=True)
        labels = np.array([of.kind for of in self.examples])
        # A manual's pages are many and alike.
        weights = np.array([0.1 if of.page.is_manual else 1 for of in self.examples])
        for left_out, model in enumerate(self.models):
            rows = np.flatnonzero(self.folds != left_out)
            fitted = LogisticRegression(C=30, fit_intercept=False, class_weight="balanced", tol=1e-3)
            fitted.fit(matrix[rows], labels[rows], weights[rows])
            pairs = zip(tokens, fitted.coef_.T.round(1).tolist(), strict=True)
            model["kinds"] = {token: of_kinds for token, of_kinds in pairs if max(map(abs, of_kinds)) > 0.25}

    def forest(self, part: str) -> None:
        # Some pages come again with some of the linear models blind.
        count = len(self.examples)
        variants = [(page, "") for page in range(count)]
        variants += [(page, "words") for page in range(0, count, 6)]
        variants += [(page, "names") for page in range(3, count, 12) if not self.examples[page].page.is_copy]
        path = self.scratch / f"{part}.rows"
        files = {blind: self.saved(blind) for blind in BLIND}
        task = "block_rows" if part == "blocks" else "region_rows"
        answers = corpus.run(
            self.examples[page].page.job(task, model=files[blind][self.folds[page]], rows=path)
            for page, blind in variants
        )
        chosen = [self.examples[page] for page, _ in variants]
        targets: list[tuple[Floats, Floats]] = [
            (of.labels, of.weights) if part == "blocks" else examples.furniture(of, answer["result"])
            for of, answer in zip(chosen, answers, strict=True)
        ]
        labels, weights = (np.concatenate(column) for column in zip(*targets, strict=True))
        folds = np.repeat(self.folds[[page for page, _ in variants]], [len(of) for of, _ in targets])
        matrix = np.fromfile(path, np.float32).reshape(len(labels), -1)
        used = weights > 0
        settings = BOOSTING | FORESTS[part]
        data = lightgbm.Dataset(matrix[used], labels[used], weight=weights[used], params=settings)
        for left_out, model in enumerate(self.models):
            booster = lightgbm.train(settings, data.subset(np.flatnonzero(folds[used] != left_out).tolist()))
            model[part] = [full_tree(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]

    def saved(self, blind: str = "") -> list[Path]:
        paths = [self.scratch / f"{blind}{fold}.json" for fold in range(FOLDS)]
        for path, model in zip(paths, self.models, strict=False):
            path.write_text(json.dumps(model | {part: [] for part in BLIND[blind]}))
        return paths


def matrix_of(bags: list[list[int]], sites: list[str], scaled: bool) -> tuple[list[int], Any]:
    """The tokens that enough sites use, and a row of them for each bag."""
    by_site = defaultdict[str, set[int]](set)
    for bag, site in zip(bags, sites, strict=True):
        by_site[site].update(bag)
    counts = Counter(token for used in by_site.values() for token in used)
    tokens = sorted(token for token, count in counts.items() if count >= FEWEST_SITES)
    sizes = np.array([len(bag) for bag in bags])
    values = np.repeat(np.maximum(sizes, 1) ** (-0.5 if scaled else 0.0), sizes)
    columns = [token for bag in bags for token in bag]
    return tokens, sparse.csr_matrix((values, columns, [0, *sizes.cumsum()]), (len(bags), BUCKETS))[:, tokens]


def full_tree(root: dict[str, Any]) -> list[list[float]]:
    """Features, thresholds and leaves, in the layout that `model.rs` reads."""
    features, thresholds, leaves = ([0] * (1 << DEPTH) for _ in range(3))

    def place(node: dict[str, Any], at: int) -> None:
        if at >= 1 << DEPTH:
            leaves[at - (1 << DEPTH)] = round(node["leaf_value"], 4)
            return
        features[at] = node.get("split_feature", 0)
        thresholds[at] = round(node.get("threshold", 0), 4)
        place(node.get("left_child", node), 2 * at)
        place(node.get("right_child", node), 2 * at + 1)

    place(root, 1)
    return [[*features], [*thresholds], [*leaves]]


def main(corpora: list[Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pages = corpus.load(corpora, Path(scratch))
        # Without these, all that is plainly written would be taken for a manual.
        copies = [corpus.plain_copy(page) for page in pages[::3] if not page.is_manual]
        training = Training(pages + copies, Path(scratch))
        for part in LINEAR:
            training.linear(part)
        training.kinds()
        for part in FORESTS:
            training.forest(part)
        models = training.saved()
        jobs = (page.job("markdown", model=models[fold]) for page, fold in zip(pages, training.folds, strict=False))
        corpus.save(pages, corpus.run(jobs), out)
    MODEL.write_text(json.dumps(training.models[FOLDS], separators=(",", ":")) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="where the cross-validated Markdown goes")
    main(**vars(parser.parse_args()))
