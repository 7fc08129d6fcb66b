"""Plots of reports and extracted models. They use no global pyplot state and need no screen."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .diagrams import ACCENT

Numbers = NDArray[np.float64]
BLUE = "#1d4ed8"
_MOST_POINTS = 20_000


class Picture(Figure):
    """A figure that a notebook shows without any set-up."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def to_html(self) -> str:
        return (
            f'<img style="max-width: 100%" src="data:image/png;base64,{base64.b64encode(self._repr_png_()).decode()}">'
        )


def panels(count: int, width: float = 4.6, height: float = 3.8) -> tuple[Picture, Any]:
    picture = Picture(figsize=(width * count, height), dpi=110, layout="constrained")
    axes = picture.subplots(1, count, squeeze=False)[0]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return picture, axes


def regret_by_depth(rows: Sequence[Mapping[str, Any]], delta: float) -> Picture:
    """Each row has a `depth`, and `mean_regret` and `worst_regret` as (low, high)."""
    picture, [panel] = panels(1, width=6)
    positions = np.arange(len(rows))
    for offset, name, colour in (-0.2, "mean", BLUE), (0.2, "worst", ACCENT):
        low, high = np.array([row[f"{name}_regret"] for row in rows]).T
        panel.bar(positions + offset, low, 0.38, color=colour, label=name)
        if (high - low).max() > 1e-3:
            panel.bar(
                positions + offset, high - low, 0.38, bottom=low, color=colour, alpha=0.3, label=f"{name}, at most"
            )
    panel.axhline(delta, color="black", linestyle="--", linewidth=1, label=f"δ = {delta:g}")
    every = 1 + len(rows) // 16
    panel.set_xticks(positions[::every], [str(row["depth"] or "other LTL") for row in rows][::every])
    panel.set(xlabel="goal depth", ylabel="regret", title="Regret by depth", ylim=(0, max(0.01, panel.get_ylim()[1])))
    picture.legend(loc="outside right upper", frameon=False)
    return picture


def true_against_extracted(
    true: Numbers, estimate: Numbers, intervals: tuple[Numbers, Numbers] | None, title: str
) -> Picture:
    """The second panel shows the errors, since good intervals are too narrow to see in the first."""
    picture, (direct, errors) = panels(2)
    every = slice(None, None, 1 + len(true) // _MOST_POINTS)
    true, estimate = true[every], estimate[every]
    missed = np.zeros(len(true), np.bool_)
    if intervals:
        lower, upper = intervals[0][every], intervals[1][every]
        missed = (true < lower) | (true > upper)
    for panel, origin in (direct, 0 * true), (errors, true):
        panel.plot([0, 1], [0, int(panel is direct)], color="gray", linewidth=1)
        for which, colour, label in (~missed, BLUE, "estimate"), (missed, ACCENT, "interval misses the truth"):
            if which.any():
                panel.plot(true[which], (estimate - origin)[which], ".", color=colour, markersize=4, label=label)
            if intervals:
                panel.vlines(true[which], (lower - origin)[which], (upper - origin)[which], colour, alpha=0.35)
        panel.set_xlabel("true probability")
    direct.set_ylabel("extracted probability")
    errors.set_ylabel("extracted − true")
    direct.legend(frameon=False)
    picture.suptitle(title + (f", 1 in {every.step} transitions" if every.step > 1 else ""))
    return picture


def transition_maps(probabilities: Numbers, states: Sequence[str], actions: Sequence[str]) -> Picture:
    """P[s, a, s'] as one heat map an action."""
    picture, axes = panels(len(actions), width=2.8, height=3.0)
    ticks = range(0, len(states), 1 + len(states) // 11)
    names = [states[tick][:12] for tick in ticks]
    for action, panel in enumerate(axes):
        image = panel.imshow(probabilities[:, action], vmin=0, vmax=1, cmap="Blues")
        panel.grid(False)
        panel.set_title(actions[action][:24], parse_math=False)
        panel.set_xticks(ticks, names, rotation=90 * (max(map(len, names)) > 2), fontsize=8, parse_math=False)
        panel.set_yticks(ticks, names, fontsize=8, parse_math=False)
        panel.set(xlabel="next state", ylabel="state" * (action == 0))
    picture.colorbar(image, ax=axes, shrink=0.7, label="estimate")
    return picture
