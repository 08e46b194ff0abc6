"""A classifier that sees only the order of a few features within one observation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from .differential import Sums

N_FOLDS = 5
_PENALTY = 0.01  # times half the squared weights, beside the mean loss
_SHORTLIST = 4  # candidates for each place in the panel
_MEASURED = 0.8  # the least share of each group in which a candidate has a value


def ranks(x: np.ndarray) -> np.ndarray:
    """Each value's place among the known ones of its row, between 0 and 1. Ties share their mean place."""
    places = pd.DataFrame(x).rank(axis=1).to_numpy()
    return (places - 0.5) / np.maximum(np.isfinite(places).sum(axis=1, keepdims=True), 1)


@dataclass(frozen=True)
class Classifier:
    """Multinomial logistic regression on ranks: each feature's typical rank, and its weight by group."""

    center: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, group: np.ndarray) -> "Classifier":
        """Each group counts equally, so that its share of this cohort does not carry over to another."""
        from sklearn.linear_model import LogisticRegression

        places = ranks(x)
        center = pd.DataFrame(places).groupby(group).mean().mean().to_numpy()
        # The penalty goes in through the sample weights, since scikit-learn has renamed its own argument.
        sizes, model = np.bincount(group), LogisticRegression(fit_intercept=False, max_iter=1000)
        model.fit(np.nan_to_num(places - center), group, 1 / (_PENALTY * len(sizes) * sizes[group]))
        weights = model.coef_.T
        weights = np.hstack([-weights, weights]) / 2 if weights.shape[1] == 1 else weights
        return cls(center.round(3), weights.round(3))  # as a paper prints them

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Observations by groups. A feature that is NaN counts for no group."""
        # A matrix product would round a row's last digit differently among other rows.
        return np.asarray(sum(map(np.outer, np.nan_to_num(ranks(x) - self.center).T, self.weights)))

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """Each group's probability, by observation."""
        return softmax(self.scores(x), axis=1)

    def levels(self, x: np.ndarray) -> tuple[float, float]:
        """How far rows follow the typical ranks, as a correlation: these rows, and those of the fit.

        Where genes have their own levels it is high, and among z-scores it is about 0.
        """
        places = pd.DataFrame(ranks(x))
        center = pd.DataFrame(np.where(places.notna(), self.center, np.nan))
        a, b = (frame.sub(frame.mean(axis=1), axis=0) for frame in (places, center))
        scale = np.sqrt((a**2).sum(axis=1) * (b**2).sum(axis=1))
        found = (a * b).sum(axis=1) / scale.where(scale > 0, np.inf)
        return float(found.mean()), float(self.center.std() * np.sqrt(12))


def spread(scores: np.ndarray) -> float:
    """How far the observations' scores differ, as a standard deviation."""
    return float(np.sqrt(scores.var(axis=0).mean()))


def eliminate(x: np.ndarray, group: np.ndarray, n_features: int) -> np.ndarray:
    """The columns that are left when the half with the smallest weights is dropped, again and again."""
    kept = np.arange(x.shape[1])
    while len(kept) > n_features:
        sizes = np.square(Classifier.fit(x[:, kept], group).weights).sum(axis=1)
        kept = np.sort(kept[np.argsort(-sizes, kind="stable")[: max(n_features, len(kept) // 2)]])
    return kept


def folds(group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each observation's fold, with every group spread evenly over the folds."""
    return np.argsort(np.lexsort((rng.random(len(group)), group))) % N_FOLDS


def shortlist(sums: Sums, sizes: np.ndarray, n_features: int) -> pd.DataFrame:
    """The groups take turns at their most raised and most lowered features, by effect size.

    Ranks need both: a raised feature shows only beside one that is not. `sums` and `sizes` are by group.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        mean, deviations = sums.moments()
        difference = mean - (mean.sum(axis=0) - mean) / (len(mean) - 1)
        varies = sums.pooled().moments()[1] > 0
    usable = np.flatnonzero(varies & (sums.n >= _MEASURED * sizes[:, None]).all(axis=0))
    spread = np.sqrt(deviations.sum(axis=0)[usable] / sums.n.sum(axis=0)[usable])
    effect = (difference[:, usable] / (spread + 1e-6)).astype(np.float32)
    n_features *= _SHORTLIST
    turns = np.stack([-effect, effect], axis=1).reshape(2 * len(mean), -1)
    order = np.argsort(turns, axis=1, kind="stable")[:, :n_features]
    turn = np.tile(np.arange(len(turns)), order.shape[1])
    picks = pd.DataFrame({"column": usable[order.T.ravel()], "group": turn // 2, "raised": turn % 2 == 0})
    return picks.drop_duplicates("column").head(n_features)
