"""Trees that LightGBM or scikit-learn grew, as arrays. So they can be stored, and predict without either library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchfc.models import kernels
from batchfc.models.learnt import Array
from batchfc.util.arrays import Floats, Ints

# The bits of a split's `decision_type`, from LightGBM's include/LightGBM/tree.h.
DEFAULT_LEFT = 0b0010
SAW_NAN = 0b1000


@dataclass
class FlatTrees:
    """Splits are numbered from 0 up, and leaves from -1 down. A value above a split's threshold goes right."""

    roots: Array
    feature: Array
    threshold: Array
    unknown_goes_right: Array
    children: Array
    """By split: the left one and the right one."""
    leaves: Array
    """By leaf and output."""

    def total(self, features: Floats) -> Floats:
        """Of the trees, by row and output."""
        # Both libraries are given single precision to learn from.
        rows = np.ascontiguousarray(features, dtype=np.float32)
        out = np.zeros((len(rows), self.leaves.shape[1]))
        kernels.trees.add_leaves(
            rows, self.roots, self.feature, self.threshold, self.unknown_goes_right, self.children, self.leaves, out
        )
        return out


def of_lightgbm(booster: Any) -> FlatTrees:
    """Its text has a paragraph for each tree, with a line such as `threshold=0.5 1.5` for each array."""
    paragraphs = [text for text in booster.model_to_string().split("\n\n") if text.lstrip().startswith("Tree=")]
    return _joined([_lightgbm_tree(paragraph) for paragraph in paragraphs])


def _lightgbm_tree(paragraph: str) -> FlatTrees:
    lines = dict(line.split("=") for line in paragraph.strip().splitlines())

    def numbers(name: str, kind: type) -> Any:
        return np.array(lines[name].split(), dtype=kind)

    threshold = numbers("threshold", float)
    decision = numbers("decision_type", int)
    # A split that met no unknown value in training takes one for zero.
    unknown_goes_right = np.where(decision & SAW_NAN, decision & DEFAULT_LEFT == 0, threshold < 0)
    return FlatTrees(
        roots=np.array([0 if len(threshold) else -1]),
        feature=numbers("split_feature", int),
        threshold=threshold,
        unknown_goes_right=unknown_goes_right,
        children=np.column_stack([numbers("left_child", int), numbers("right_child", int)]),
        leaves=numbers("leaf_value", float)[:, None],
    )


def of_scikit_learn(forest: Any) -> FlatTrees:
    return _joined([_scikit_learn_tree(estimator.tree_) for estimator in forest.estimators_])


def _scikit_learn_tree(tree: Any) -> FlatTrees:
    is_split = tree.children_left >= 0
    numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
    return FlatTrees(
        roots=numbers[:1],
        feature=tree.feature[is_split],
        threshold=tree.threshold[is_split],
        unknown_goes_right=tree.missing_go_to_left[is_split] == 0,
        children=numbers[np.column_stack([tree.children_left, tree.children_right])[is_split]],
        leaves=tree.value[~is_split, :, 0],
    )


def _joined(trees: Sequence[FlatTrees]) -> FlatTrees:
    """In types that take half the room."""
    roots = []
    children = []
    splits_before = 0
    leaves_before = 0
    for tree in trees:
        roots.append(_renumbered(tree.roots, splits_before, leaves_before))
        children.append(_renumbered(tree.children, splits_before, leaves_before))
        splits_before += len(tree.threshold)
        leaves_before += len(tree.leaves)
    return FlatTrees(
        roots=np.concatenate(roots, dtype=np.int32),
        feature=np.concatenate([tree.feature for tree in trees], dtype=np.int32),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        unknown_goes_right=np.concatenate([tree.unknown_goes_right for tree in trees]),
        children=np.concatenate(children, dtype=np.int32),
        leaves=np.concatenate([tree.leaves for tree in trees], dtype=np.float32),
    )


def _renumbered(nodes: Ints, splits_before: int, leaves_before: int) -> Ints:
    return np.where(nodes >= 0, nodes + splits_before, nodes - leaves_before)
