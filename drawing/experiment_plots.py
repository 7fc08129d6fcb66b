"""The figures of the paper's experiment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .diagrams import ACCENT
from .plots import BLUE, Numbers, Picture, panels


def log_slope(x: Sequence[float] | Numbers, y: Sequence[float] | Numbers) -> tuple[float, Numbers]:
    """The exponent of the best power law, and its values at x."""
    slope, intercept = np.polyfit(np.log(x), np.log(y), 1)
    return float(slope), np.exp(intercept) * np.power(x, slope)


def _shades(count: int) -> Any:
    return colormaps["viridis"](np.linspace(0.9, 0, count))


def _log_log(panel: Any, **labels: str) -> None:
    panel.set(xscale="log", yscale="log", **labels)
    for axis in panel.xaxis, panel.yaxis:
        decades = np.ptp(np.log10(axis.get_view_interval()))
        axis.set_major_locator(
            LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7))
        )
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())


def error_by_depth(
    depths: Sequence[int],
    samples: Sequence[int],
    errors: Numbers,
    bound: Numbers,
    competence: tuple[Sequence[float], Sequence[float]],
    regret_level: float,
) -> Picture:
    """`errors` is [sample size, depth]. `competence` pairs each agent's greatest depth with its error there."""
    picture, (asked, reached) = panels(2, width=5.6, height=4.2)
    for size, row, colour in zip(samples, errors, _shades(len(samples)), strict=True):
        asked.plot(depths, row, ".-", color=colour, label=f"{size:,} samples")
    asked.plot(depths, bound, "k--", label="Theorem 1's bound\nfor δ = 0")
    slope, fitted = log_slope(depths, errors[-1])
    asked.plot(depths, fitted, ":", color=ACCENT, label=f"fit at {samples[-1]:,}:\nslope {slope:.2f}")
    _log_log(asked, xlabel="depth of the goals asked", ylabel="mean error", title="Error against depth")
    asked.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    reached.set(xlabel=f"greatest depth with mean regret ≤ {regret_level:g}", title="Error against competence")
    if len(competence[0]) < 2:
        reached.text(0.5, 0.5, "too few agents cross that\nregret within these depths", ha="center", va="center")
        return picture
    slope, fitted = log_slope(*competence)
    reached.plot(*competence, "o", color=BLUE, label="one sample size")
    reached.plot(competence[0], fitted, color=ACCENT, label=f"fit: slope {slope:.2f}")
    reached.plot(
        competence[0],
        np.exp(np.interp(np.log(competence[0]), np.log(depths), np.log(bound))),
        "k--",
        label="Theorem 1's bound",
    )
    _log_log(reached, ylabel="mean error at that depth")
    reached.legend(frameon=False, fontsize=8)
    return picture


def error_by_regret(depths: Sequence[int], regrets: Numbers, errors: Numbers) -> Picture:
    picture, [panel] = panels(1, width=6.4, height=4.2)
    for depth, regret, error, colour in zip(depths, regrets.T, errors.T, _shades(len(depths)), strict=True):
        panel.plot(regret, error, "o", markersize=4, color=colour, label=f"depth {depth}")
    labels = {"xlabel": "mean regret on the goals asked", "ylabel": "mean error"}
    _log_log(panel, title="Error against regret, one point a sample size", **labels)
    picture.legend(frameon=False, fontsize=8, loc="outside right upper")
    return picture


def methods_compared(depths: Sequence[int], samples: int, *by_method: Mapping[str, Numbers]) -> Picture:
    """Three panels: error against the truth, error against the agent's beliefs, and queries."""
    picture, axes = panels(3, width=4.2)
    titles = "mean error against the true process", "mean error against the agent's beliefs", "queries"
    for panel, title, curves in zip(axes, titles, by_method, strict=True):
        for method, values in curves.items():
            slope = f" (slope {log_slope(depths, values)[0]:.2f})" if panel is axes[1] else ""
            panel.plot(depths, values, ".-", label=method + slope)
        _log_log(panel, xlabel="depth", ylabel=title)
        panel.legend(frameon=False, fontsize=8)
    picture.suptitle(f"Methods compared, on agents that learned from {samples:,} samples")
    return picture
