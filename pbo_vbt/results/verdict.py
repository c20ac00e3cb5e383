"""A sentence on a search, from its PBO, the PBO of luck, how the winners did and the edge test."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LEVEL = 0.05
RELIABLE = 0.1
"""In a selection that holds up, the winner is overfit, or gains nothing, in at most this share of splits."""

SENTENCES = {
    "holds_up": "The selection holds up on this history: the winner beats the median trial out of sample "
    "in {beats} of splits, more than luck would, earns in {gain}, and there is an edge over {benchmark}.",
    "only_exposure": "The ranking persists and the winner earns, but no trial shows an edge over "
    "{benchmark}: the gain may all come from exposure to the asset.",
    "unreliable": "Better than luck, but not reliable: out of sample the winner falls to the bottom half "
    "in {pbo} of splits and earns in {gain}.{no_edge}",
    "persistent_loser": "The ranking persists, but the winner does not earn: out of sample it gains nothing "
    "or loses in {loss} of splits{average}.",
    "all_earn": "The choice is no better than luck, and {earners} of the trials earned on this history. "
    "{edge}",
    "luck": "The choice is no better than luck: the winner falls to the bottom half out of sample in {pbo} "
    "of splits, and luck alone gives {low} to {high} on this grid. {edge}",
    "worse_than_luck": "Worse than luck: the winner falls to the bottom half out of sample in {pbo} of "
    "splits, so leading in one part of this history meant trailing in the rest.",
    "ruined": "The winner went bust: it lost everything in one bar of this history, whatever its score says.",
    "inconclusive": "Too few splits or distinct trials to tell: the winner never falls to the bottom half, "
    "but luck alone does as well {p} of the time.",
    "untested": "Not compared with luck yet: call with_null(), which scores a function many more times.",
    "adaptive": "The trials were proposed from scores over these same rows, so no half of them is out of "
    "sample. Only rows that the optimiser never scored can judge the winner: those of holdout=.",
}
_EDGE = "But there is an edge over {}: the strategy worked here, and which parameters you pick hardly shows."
_NO_EDGE = "No trial shows an edge over {}."
NEEDS_BENCHMARK = "The trials do not show when the asset rose and fell: pass its returns as benchmark=."


@dataclass(frozen=True)
class Verdict:
    code: str
    """One of the keys of `SENTENCES`. Programs can rely on these."""
    text: str

    def __str__(self) -> str:
        return self.text


class Facts(NamedTuple):
    """What a search is judged on."""

    pbo: float
    null: np.ndarray
    no_gain: float
    """The share of splits in which the winner lost or broke even. One that hardly trades never loses."""
    earns: bool
    """The winners average above break-even."""
    earners: float
    """The share of trials that gained over the whole history."""
    edge_p_value: float
    benchmark: str = "cash"
    unqualified: float = 0.0
    """The share of splits in which no trial met the bounds."""


def plain_verdict(code: str) -> Verdict:
    """One whose sentence holds no figures."""
    return Verdict(code, SENTENCES[code])


def judge(facts: Facts) -> Verdict:
    code, (low, high) = _code(facts), band(facts.null)
    shares = {
        "pbo": facts.pbo,
        "beats": 1 - facts.pbo,
        "loss": facts.no_gain,
        "gain": 1 - facts.no_gain,
        "low": low,
        "high": high,
        "p": tail_share(facts.null <= facts.pbo),
        "earners": facts.earners,
    }
    has_edge, benchmark = (
        facts.edge_p_value <= LEVEL,
        "cash" if facts.benchmark == "cash" else "the benchmark",
    )
    edge = (_EDGE if has_edge else _NO_EDGE).format(benchmark)
    text = SENTENCES[code].format(
        **{name: percent(share) for name, share in shares.items()},
        average="" if facts.earns else " and averages break-even or less",
        benchmark=benchmark,
        edge=edge,
        no_edge="" if has_edge else f" {edge}",
    )
    if np.isnan(facts.edge_p_value):
        text += f" {NEEDS_BENCHMARK}"
    if facts.unqualified:
        text += f" In {percent(facts.unqualified)} of splits no trial qualified, which counts as overfit."
    return Verdict(code, text)


def _code(facts: Facts) -> str:
    pbo, null, no_gain = facts.pbo, facts.null, facts.no_gain
    if tail_share(null <= pbo) <= LEVEL:
        if no_gain >= 0.5 or not facts.earns:
            return "persistent_loser"
        if facts.edge_p_value <= LEVEL:
            return "holds_up" if max(pbo, no_gain) <= RELIABLE else "unreliable"
        return "unreliable" if facts.benchmark == "cash" else "only_exposure"
    if tail_share(null >= pbo - facts.unqualified) <= LEVEL:
        return "worse_than_luck"
    if pbo == 0:
        return "inconclusive"
    return "all_earn" if facts.earners >= 1 - LEVEL and no_gain <= RELIABLE else "luck"


def tail_share(as_extreme: np.ndarray) -> float:
    """The p-value of a simulation test, in which the observed search counts as one more draw."""
    return (1 + np.count_nonzero(as_extreme)) / (1 + len(as_extreme))


def band(null: np.ndarray) -> tuple[float, float]:
    """The 5% and 95% quantiles."""
    low, high = np.interp(
        [LEVEL * (len(null) - 1), (1 - LEVEL) * (len(null) - 1)], np.arange(len(null)), np.sort(null)
    )
    return float(low), float(high)


def percent(share: float) -> str:
    """Never rounds a chance to a certainty."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"
