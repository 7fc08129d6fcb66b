"""State diagrams, as DOT and, where Graphviz is installed, as SVG."""

import html
import shutil
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

NOTEBOOK_STATES = 50
"""How many states a notebook shows."""
NOTEBOOK_EDGES = 400
HOW_TO_GET_GRAPHVIZ = (
    "drawing needs Graphviz's `dot` program: `apt install graphviz`, `brew install graphviz` or "
    "`micromamba install -c conda-forge graphviz`"
)
ACCENT = "#c2410c"


def has_graphviz() -> bool:
    return shutil.which("dot") is not None


@dataclass
class Diagram:
    """States are rounded boxes and chance nodes are dots. Edges to states that were not added lead to one `…`."""

    title: str = ""
    total: int = 0
    """How many states there are, shown or not."""
    _states: dict[Hashable, dict[str, str]] = field(default_factory=dict)
    _chances: list[Hashable] = field(default_factory=list)
    _groups: dict[str, list[Hashable]] = field(default_factory=dict)
    _edges: list[tuple[Hashable, Hashable, dict[str, str]]] = field(default_factory=list)

    def state(self, key: Hashable, text: str, *, initial: bool = False, shade: float = 0.0, group: str = "") -> None:
        """`shade`, from 0 to 1, fills the state from white to green. States of one `group` share a titled frame."""
        self._groups.setdefault(group, []).append(key)
        self._states[key] = {
            "label": text,
            "penwidth": "2.5" if initial else "1",
            "fillcolor": f"0.4 {shade / 2:.3f} 1",
        }

    def edge(self, source: Hashable, target: Hashable, text: str, *, highlight: bool = False, **style: str) -> None:
        colours = {"color": ACCENT, "fontcolor": ACCENT} if highlight else {}
        self._edges.append((source, target, {"label": text, **colours, **style}))

    def choice(self, source: Hashable, action: str, outcomes: dict[Any, float], *, highlight: bool = False) -> None:
        """An action with its outcomes, through a chance node unless it has only one."""
        if len(outcomes) == 1:
            self.edge(source, next(iter(outcomes)), action, highlight=highlight)
            return
        self._chances.append(chance := object())
        next(reversed(self._groups.values())).append(chance)
        self.edge(source, chance, action, highlight=highlight, arrowhead="none")
        for target, probability in outcomes.items():
            self.edge(chance, target, f"{probability:.3g}", highlight=highlight, style="dashed")

    @property
    def edge_count(self) -> int:
        return len(self._edges)

    def to_dot(self) -> str:
        title = self.title
        if self.total > len(self._states):
            title += f"\n{len(self._states):,} of {self.total:,} states shown"
        direction = "TB" if any(self._groups) else "LR"  # Frames then stand side by side.
        font = 'fontname="Helvetica" fontsize=10'
        lines = [
            "digraph {",
            f"  graph [rankdir={direction} labelloc=t nodesep=0.2 ranksep=0.3 {font} label={_quoted(title.strip())}]",
            f'  node [shape=box style="rounded,filled" width=0.35 height=0.3 {font}]',
            f"  edge [arrowsize=0.6 {font}]",
        ]
        names = {key: f"n{number}" for number, key in enumerate([*self._states, *self._chances])}
        lines += [f"  {names[key]} [{_attributes(style)}]" for key, style in self._states.items()]
        lines += [f"  {names[key]} [shape=point width=0.06]" for key in self._chances]
        for number, (group, keys) in enumerate(self._groups.items()):
            if group:
                members = " ".join(names[key] for key in keys)
                lines.append(f"  subgraph cluster{number} {{ color=gray label={_quoted(group)} {members} }}")
        if any(target not in names for _, target, _ in self._edges):
            lines.append('  more [label="…" shape=plaintext style=""]')
        for source, target, style in self._edges:
            lines.append(f"  {names[source]} -> {names.get(target, 'more')} [{_attributes(style)}]")
        return "\n".join([*lines, "}", ""])

    def to_svg(self) -> str:
        """Needs `has_graphviz()`."""
        import graphviz

        svg: str = graphviz.pipe_string("dot", "svg", self.to_dot(), encoding="utf-8", quiet=True)
        return svg[svg.index("<svg") :]

    def _repr_html_(self) -> str:
        if has_graphviz():
            return self.to_svg().replace("<svg ", '<svg style="max-width: 100%; height: auto" ', 1)
        return f"<p>Showing DOT, since {html.escape(HOW_TO_GET_GRAPHVIZ)}.</p><pre>{html.escape(self.to_dot())}</pre>"


def _attributes(style: dict[str, str]) -> str:
    return " ".join(f"{name}={_quoted(value)}" for name, value in style.items())


def _quoted(text: str) -> str:
    """Inside DOT's quotes a backslash and an ampersand still start escapes, and Graphviz copies controls into SVG."""
    text = text if len(text) <= 400 else text[:400] + "…"
    text = "".join(char if char.isprintable() or char == "\n" else "�" for char in text)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'


class Drawable(ABC):
    """Anything that has a diagram."""

    @abstractmethod
    def diagram(self, limit: int | None = None) -> Diagram:
        """The first `limit` states, or all."""

    def to_dot(self, limit: int | None = None) -> str:
        return self.diagram(limit).to_dot()

    def preview(self) -> Diagram:
        """As much of the diagram as Graphviz lays out quickly and a person can read."""
        limit = NOTEBOOK_STATES
        while (diagram := self.diagram(limit)).edge_count > NOTEBOOK_EDGES and limit:
            limit = limit * 2 // 3
        return diagram

    def _repr_html_(self) -> str:
        return self.preview()._repr_html_()
