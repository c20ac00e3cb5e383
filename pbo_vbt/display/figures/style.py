"""Colours from vectorbt's current theme, and users' text made safe for plotly."""

import html
from typing import Any

# One colour, one meaning, in every picture.
ROLES = {"holds": "blue", "fails": "red", "winner": "orange", "field": "gray"}


def plotting() -> Any:
    """vectorbt's plot settings as they are now."""
    import vectorbt

    return vectorbt.settings["plotting"]


def colour(role: str, opacity: float = 1.0) -> str:
    from vectorbt.utils.colors import adjust_opacity

    return adjust_opacity(plotting()["color_schema"][ROLES[role]], opacity)


def swatch(glyph: str, role: str, caption: str) -> str:
    """One entry of a picture's key."""
    return f'<span style="color:{colour(role)}">{glyph}</span> {caption}'


def literal(value: object, longest: int = 60) -> str:
    """A label as plotly must be given it, since it reads tags as HTML and dollars as TeX."""
    text = str(value)
    if len(text) > longest:
        # Labels that share a long beginning differ at the end.
        text = f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"
    return html.escape(text, quote=False).replace("$", "&#36;")


def surface() -> tuple[str, str]:
    """The theme's background and text colours."""
    from plotly.graph_objects import Layout

    theme = Layout(plotting()["layout"]).template.layout
    return theme.paper_bgcolor or "white", theme.font.color or "black"
