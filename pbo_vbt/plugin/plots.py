"""The panels as subplots: `pf.plots(subplots=["pbo", "pbo_wins"])`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import vectorbt as vbt

from pbo_vbt.display import figures
from pbo_vbt.display.figures.style import literal
from pbo_vbt.plugin.searches import Searches

_SUBPLOTS = {"pbo": "logits"} | {f"pbo_{panel}": panel for panel in figures.PANELS}


def attach() -> None:
    vbt.Portfolio.plots = vbt.Portfolio.plot = _with_subplots(vbt.Portfolio.plots)


def _with_subplots(plots: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(plots)

    @functools.wraps(plots)
    def plots_with_pbo(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = signature.bind(self, *args, **kwargs)
        asked = call.arguments.get("subplots") or self.plots_defaults["subplots"]
        asked = [asked] if isinstance(asked, str) else asked
        ours = {
            i: _SUBPLOTS[name]
            for i, name in enumerate(asked if isinstance(asked, list) else [])
            if isinstance(name, str) and name in _SUBPLOTS and name not in self.subplots
        }
        if not ours:
            return plots(self, *args, **kwargs)

        searches = Searches.of(self, {"group_by": call.arguments.get("group_by")})
        column = call.arguments.get("column")
        group = searches.group_for(column)
        result = searches.result(group)
        scope = "".join(f": {literal(name)}" for name in searches.scope(group, column).values())

        def subplot(panel: str) -> dict[str, Any]:
            def draw(fig: Any, add_trace_kwargs: dict[str, int], xaxis: str) -> None:
                figures.draw(panel, result, fig, add_trace_kwargs["row"], add_trace_kwargs["col"])
                x_titles[xaxis] = fig.layout[xaxis].title.text

            return {"title": figures.PANELS[panel].title + scope, "plot_func": draw}

        x_titles: dict[str, str] = {}
        call.arguments["subplots"] = [
            (name, subplot(ours[i])) if i in ours else name for i, name in enumerate(asked)
        ]
        # These panels do not run over time, as vectorbt's own do.
        call.arguments["make_subplots_kwargs"] = {"shared_xaxes": False} | (
            call.arguments.get("make_subplots_kwargs") or {}
        )
        fig = plots(*call.args, **call.kwargs)
        for axis, title in x_titles.items():  # vectorbt has called each of them "Index".
            fig.layout[axis].title.text = title
        return fig

    return plots_with_pbo
