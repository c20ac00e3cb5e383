"""Other ways to correct a winner's Sharpe ratio, in their plainest forms, for benchmarks/expected.py.

References
----------
I. Andrews, T. Kitagawa and A. McCloskey, "Inference on Winners".
T. Zrnic and W. Fithian (2024), "A Flexible Defense Against the Winner's Curse", arXiv:2411.18569.
"""

import numpy as np
from known_truth import ROOT_OF_YEAR
from scipy.optimize import brentq
from scipy.stats import norm, truncnorm

MISS, PIECES, DRAWS = 0.1, 40, 400
USUAL = norm.isf(MISS / 2)


class Winner:
    """The highest of some Sharpe ratios, with normal draws of all their errors."""

    def __init__(self, returns, random):
        standard = returns / returns.std(0)
        self.random, self.pieces = (
            random,
            standard.reshape(PIECES, -1, returns.shape[1]).mean(1) * ROOT_OF_YEAR,
        )
        self.ratios = self.pieces.mean(0)
        self.best = self.ratios.argmax()
        self.ratio = self.ratios[self.best]
        self.terms = (self.pieces - self.ratios) / np.sqrt(PIECES * (PIECES - 1))
        self.errors = np.linalg.norm(self.terms, axis=0)
        self.error, self.usual_error = self.errors[self.best], ROOT_OF_YEAR / len(returns) ** 0.5
        self.luck = random.standard_normal((DRAWS, PIECES)) @ self.terms
        # The error of a trial's lead over the average trial.
        self.apart = np.sqrt(self.terms.var(1).sum())

    def luckiest(self, miss, side=abs):
        return np.quantile(side(self.luck / self.errors).max(1), 1 - miss) * self.error


def backtest(w):
    return w.ratio, w.ratio - USUAL * w.usual_error, w.ratio + USUAL * w.usual_error


def james_stein(w):
    """Shrink toward the average trial, as if the true ratios were normal. The interval is the posterior's."""
    kept = max(1 - w.apart**2 / w.ratios.var(), 0)
    estimate = w.ratios.mean() + kept * (w.ratio - w.ratios.mean())
    margin = USUAL * np.sqrt(kept * w.apart**2 + (w.terms.mean(1) ** 2).sum())
    return estimate, estimate - margin, estimate + margin


def out_of_bag(w):
    """Choose on a bootstrap sample of the pieces, and score on those that it missed."""
    counts = w.random.multinomial(PIECES, np.full(PIECES, 1 / PIECES), DRAWS)
    scores = np.average(w.pieces.T[(counts @ w.pieces).argmax(1)], 1, counts == 0)
    return scores.mean(), *np.quantile(scores, [MISS / 2, 1 - MISS / 2])


def empirical_bayes(w):
    """The posterior mean under a prior fitted by EM. The interval is max-t below and the usual one above."""
    support = np.linspace(w.ratios.min(), w.ratio, 40)
    likelihood, prior = np.exp(-(((w.ratios[:, None] - support) / w.apart) ** 2) / 2), np.ones(len(support))
    for _ in range(30):
        prior *= 1 / (likelihood @ prior) @ likelihood / len(likelihood)
    estimate = np.average(support, weights=likelihood[w.best] * prior)
    return estimate, w.ratio - w.luckiest(MISS, np.positive), w.ratio + USUAL * w.error


def hybrid(w, spent=MISS / 10):
    """Condition on the winner's having won, within a simultaneous interval that misses by `spent`."""
    slopes = w.terms[:, w.best] @ w.terms / w.error**2
    others = abs(1 - slopes) > 1e-9
    ties = (w.ratios - slopes * w.ratio)[others] / (1 - slopes[others])  # Where each would draw level.
    lowest, highest = (
        ties[slopes[others] < 1].max(initial=-np.inf),
        ties[slopes[others] > 1].min(initial=np.inf),
    )
    radius = w.luckiest(spent)
    truths = w.ratio + radius * np.linspace(-0.9999, 0.9999, 201)
    limits = (np.maximum(lowest - truths, -radius), np.minimum(highest - truths, radius))
    beyond = truncnorm.sf((w.ratio - truths) / w.error, *np.divide(limits, w.error))
    side = (MISS - spent) / (1 - spent) / 2
    return np.interp([0.5, side, 1 - side], beyond, truths)


def zoom(w):
    """A simultaneous interval over only the trials that are near enough to have won. It has no estimate."""
    luck = abs(w.luck)

    def radius(truth):
        return np.quantile((luck * (luck > (truth - w.ratios) / 3)).max(1), 1 - MISS)

    widest = below = radius(-np.inf)
    for _ in range(3):
        below = radius(w.ratio - below)
    above = brentq(lambda r: radius(w.ratio + r) - r, 0, 1.001 * widest, xtol=0.01)
    return np.nan, w.ratio - below, w.ratio + above


CORRECTIONS = {
    "the backtest's own; the usual interval": backtest,
    "James-Stein; its posterior": james_stein,
    "bootstrap, out of bag; its quantiles": out_of_bag,
    "nonparametric empirical Bayes; max-t below": empirical_bayes,
    "hybrid of Andrews, Kitagawa and McCloskey": hybrid,
    "zoom of Zrnic and Fithian": zoom,
}
