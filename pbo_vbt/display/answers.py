"""A result in words: short answers to the three questions, and what a reader must know beside them."""

import math

from pbo_vbt.display.table import SCALE, formatted, left_out
from pbo_vbt.inputs.labels import as_text
from pbo_vbt.inputs.screening import Screening
from pbo_vbt.results.result import Result
from pbo_vbt.results.scope import history, in_years
from pbo_vbt.results.verdict import LEVEL, NEEDS_BENCHMARK, percent

QUESTIONS = "Did choosing help?", "Is there an edge?", "What to trade?"
FEW_TRADES = 20
_NOTHING = "Nothing, on this evidence"
_PLAIN_RULE = "the highest Sharpe Ratio"
_OFTEN_IN_CASH = 0.75
"""Under this exposure, a spell in one asset is about one trade. Over it, one spell may hold many."""

_HELPED = {
    "holds_up": "Yes",
    "only_exposure": "Only to rank the trials",
    "persistent_loser": "Only to rank the trials",
    "unreliable": "Not reliably",
    "inconclusive": "Cannot tell",
    "untested": "Not tested",
}


def summary(result: Result) -> list[tuple[str, str]]:
    """The whole printout, as titles and texts."""
    verdict = [("Verdict", f"{result.verdict.code}. {result.verdict.text}")]
    rule = [("Rule", f"{sentence(as_text(result.rule))}{_bounds(result)}")] * (result.rule != _PLAIN_RULE)
    return [*verdict, *answers(result), *cautions(result), *rule, ("Audited", _audited(result))]


def answers(result: Result) -> list[tuple[str, str]]:
    found = list(zip(QUESTIONS, (_choice(result), _edge(result), _trade(result)), strict=True))
    return found if result.holdout is None else [*found, ("On the holdout", _holdout(result))]


def cautions(result: Result) -> list[tuple[str, str]]:
    winner, found = result.winner, []
    each = " for each asset" * bool(winner.assets)
    if winner.on_edge:
        found.append(f"is on the edge of the grid in {as_text(', '.join(winner.on_edge))}")
    if winner.trades < FEW_TRADES:
        found.append(f"rests on {counted(winner.trades, 'closed trade')}{each}")
    elif winner.spells < FEW_TRADES and winner.exposure < _OFTEN_IN_CASH and not winner.assets:
        found.append(f"rests on {counted(winner.spells, 'spell')} in the market")
    if _advice(result) != _NOTHING and result.deflation.sharpe <= result.benchmark_sharpe:
        found.append(f"has no higher Sharpe ratio than {benchmark_name(result)}")
    texts = {"Take care": found and f"The winner {', and '.join(found)}.", "Left out": _missing(result)}
    return [(title, text) for title, text in texts.items() if text]


def _missing(result: Result) -> str:
    if result.share_at_hand == 1:
        return ""
    names = as_text(left_out(result))
    at_hand = f"PBO covers only the trials at hand: {percent(result.share_at_hand)} of those tried."
    return f"{names}. {at_hand}" if names else at_hand


def _choice(result: Result) -> str:
    if result.adaptive:
        return "Cannot tell from these rows."
    helped = _HELPED.get(result.verdict.code, "No")
    error = f" +/- {result.sampling_error:.3f}" * bool(result.sampling_error)
    against_luck = "" if result.null is None else f" ({_p(result.p_value)})"
    here = f" Here it scores {result.luck:.2f}." * (abs(result.luck - 0.5) > 0.05)
    return f"{helped}: PBO {result.pbo:.3f}{error}{against_luck}.\n{SCALE}{here}"


def _edge(result: Result) -> str:
    if math.isnan(result.edge_p_value):
        return "Cannot tell from these rows." if result.adaptive else f"Cannot tell. {NEEDS_BENCHMARK}"
    has_edge, name = result.edge_p_value <= LEVEL, benchmark_name(result)
    text = f"{'Yes' if has_edge else 'None shown'} ({_p(result.edge_p_value)}) over {name}"
    if result.benchmark == "cash":
        unknown = has_edge and result.options.benchmark is None
        return f"{text}." + " To rule out a rising market, pass its returns as benchmark=." * unknown
    sharpe = result.benchmark_sharpe
    return f"{text}." if math.isnan(sharpe) else f"{text}, whose Sharpe ratio is {ratio(result, sharpe)}."


def _trade(result: Result) -> str:
    name, sharpe = result.best_name, ratio(result, result.deflation.sharpe)
    unit = "Sharpe ratio" if result.annualising.known else "Sharpe ratio per row"
    if result.adaptive:
        judge = "Judge by the holdout, if the optimiser never scored its rows"
        judge = "Cannot tell without a holdout" if result.holdout is None else judge
        return f"{judge}. The optimiser's best is {name}. Its {unit} of {sharpe} was fitted to these rows."
    advice = _advice(result)
    text = f"{advice}. Best in hindsight: {name}." if advice else f"{name}."
    if result.verdict.code == "ruined":
        return f"{text} It went bust."
    if math.isnan(result.expected_sharpe):
        why = "too many trials are missing" if result.share_at_hand < 1 else "its returns never vary"
        return f"{text}\nBacktest {unit} {sharpe}. What to expect is not known, as {why}."
    expected, low, high = (ratio(result, at) for at in (result.expected_sharpe, *result.sharpe_interval))
    text += f"\nBacktest {unit} {sharpe}; expect {expected} (90%: {low} to {high})."
    if advice != _NOTHING and result.n_contenders > 1:
        text += f" Any of {result.n_contenders:,} trials may be the true best."
    return text


def _advice(result: Result) -> str:
    """Why the winner is not the answer. Empty only where nothing speaks against it."""
    code = result.verdict.code
    if code in ("ruined", "persistent_loser") or not result.edge_p_value <= LEVEL:
        return _NOTHING
    if code != "holds_up" or not result.expected_sharpe > 0:
        return "No clear choice"
    return "Doubtful, given the holdout" if _holdout_fault(result) else ""


def _holdout_fault(result: Result) -> str:
    if (holdout := result.holdout) is None:
        return ""
    if math.isnan(holdout.score):
        return "The winner has no score there. "
    if holdout.sharpe <= 0 or (result.break_even is not None and holdout.score <= result.break_even):
        return "The winner did not earn. "
    if holdout.sharpe < holdout.benchmark_sharpe:
        return "The winner trailed the benchmark. "
    return "The winner fell to the bottom half. " * (holdout.rank <= 0.5)


def _holdout(result: Result) -> str:
    holdout = result.holdout
    assert holdout is not None
    market = holdout.benchmark_sharpe
    text = (
        f"{_holdout_fault(result)}{result.metric_title} {number(holdout.score)} over the last "
        f"{length(in_years(result, holdout.n_obs), holdout.n_obs)}, ahead of {percent(holdout.rank)} of the "
        "other trials."
    )
    if result.benchmark != "cash" and not math.isnan(market):
        text += f" The benchmark's Sharpe ratio there is {ratio(result, market)}."
    return text


def _bounds(result: Result) -> str:
    if not result.options.require or result.adaptive:
        return ""
    return f" The winner broke a bound out of sample in {percent(result.broke_bound)} of splits."


def _audited(result: Result) -> str:
    dates, years = history(result)
    text = f"{result.n_trials:,} trials over {length(years, result.n_obs)}{f', {dates}' * bool(dates)}"
    return f"{text}{f'; {result.screening}' * (result.screening != Screening())}. stats() has every figure."


def benchmark_name(result: Result) -> str:
    """Without how it was found, which the table gives."""
    return "the given benchmark" if result.benchmark == "given" else result.benchmark.partition(",")[0]


def length(years: float, rows: int) -> str:
    if math.isnan(years):
        return counted(rows, "row")
    if years >= 0.95:
        return f"{years:.1f} years"
    return counted(round(years * 365.25), "day") if years * 365.25 >= 2 else counted(rows, "row")


def ratio(result: Result, sharpe: float) -> str:
    """A Sharpe ratio. One per row is small, and needs another decimal."""
    return "n/a" if math.isnan(sharpe) else f"{sharpe:z.{2 if result.annualising.known else 3}f}"


def number(value: float) -> str:
    """Two decimals, and more for a figure that would round to nothing."""
    if 0.01 <= abs(value) < 100 or value == 0:
        return f"{value:.2f}"
    return formatted(value)


def counted(n: float, noun: str) -> str:
    return f"{round(n):,} {noun}{'s' * (round(n) != 1)}"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _p(value: float) -> str:
    return f"p = {value:.3f}"
