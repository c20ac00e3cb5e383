"""One sentence on a search, from its PBO, the PBO of luck and the probability of loss."""

from dataclasses import dataclass

import numpy as np

LEVEL = 0.05
RELIABLE = 0.1
"""In a selection that holds up, the winner is overfit, or gains nothing, in at most this share of splits."""

SENTENCES = {
    "holds_up": "The selection holds up on this history: the winner beats the median trial out of sample "
    "in {beats} of splits, more than luck would, and earns in {gain}.",
    "unreliable": "Better than luck, but not reliable: out of sample the winner falls to the bottom half "
    "in {pbo} of splits and earns in {gain}.",
    "persistent_loser": "The ranking persists, but the winner does not earn: out of sample it gains nothing "
    "or loses in {loss} of splits{average}.",
    "all_earn": "The choice is no better than luck, but {earners} of the trials earned on this history, "
    "so the gain comes from what they share, which may be the market, and not from the parameters.",
    "luck": "No better than luck: the winner falls to the bottom half out of sample in {pbo} of splits, "
    "and luck alone gives {low} to {high} on this grid.",
    "worse_than_luck": "Worse than luck: the winner falls to the bottom half out of sample in {pbo} of "
    "splits, so leading in one part of this history meant trailing in the rest.",
    "ruined": "The winner went bust: it lost everything in one bar of this history, whatever its score says.",
    "inconclusive": "Too few splits or distinct trials to tell: the winner never falls to the bottom half, "
    "but luck alone does as well {p} of the time.",
    "untested": "Not compared with luck yet: call with_null(), which scores a custom metric many more times.",
}


@dataclass(frozen=True)
class Verdict:
    code: str
    """One of the keys of `SENTENCES`. Programs can rely on these."""
    text: str

    def __str__(self) -> str:
        return self.text


def tail_share(as_extreme: np.ndarray) -> float:
    """The p-value of a simulation test, in which the observed search counts as one more draw."""
    return (1 + np.count_nonzero(as_extreme)) / (1 + len(as_extreme))


def judge(
    pbo: float, null: np.ndarray | None, no_gain: float, earns: bool, earners: float, bust: bool = False
) -> Verdict:
    """Judge a search.

    `no_gain` is the share of splits in which the winner lost or broke even: a trial that hardly trades
    leads a losing field without ever losing. `earns` says that the winners average above break-even, and
    `earners` is the share of trials that gained over the whole history. `bust`: the best trial lost 100%.
    """
    if bust:
        return Verdict("ruined", SENTENCES["ruined"])
    if null is None:
        return Verdict("untested", SENTENCES["untested"])
    p_value = tail_share(null <= pbo)
    if p_value <= LEVEL:
        if no_gain >= 0.5 or not earns:
            code = "persistent_loser"
        else:
            code = "holds_up" if max(pbo, no_gain) <= RELIABLE else "unreliable"
    elif tail_share(null >= pbo) <= LEVEL:
        code = "worse_than_luck"
    elif pbo == 0:
        code = "inconclusive"
    else:
        code = "all_earn" if earners >= 1 - LEVEL and no_gain <= RELIABLE else "luck"
    low, high = np.quantile(null, [LEVEL, 1 - LEVEL])
    shares = {
        "pbo": pbo,
        "beats": 1 - pbo,
        "loss": no_gain,
        "gain": 1 - no_gain,
        "low": low,
        "high": high,
        "p": p_value,
        "earners": earners,
    }
    figures = {name: _percent(share) for name, share in shares.items()}
    average = "" if earns else " and averages break-even or less"
    return Verdict(code, SENTENCES[code].format(average=average, **figures))


def _percent(share: float) -> str:
    """Never rounds a chance to a certainty."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"
