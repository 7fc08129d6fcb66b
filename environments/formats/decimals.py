"""Decimal text to the nearest double, compiled. Python's `float` is most of the cost of a file of distinct numbers."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ..compiled import Floats, Indices, kernel, subkernel

_SPACE, _POINT, _ZERO, _NINE = b" .09"
_POWERS = [Fraction(1, 10**places) for places in range(60)]
_POWER_HIGH = np.array([float(power) for power in _POWERS])
_POWER_LOW = np.array([float(power - Fraction(float(power))) for power in _POWERS])


@subkernel
def _halves(value: float) -> tuple[float, float]:
    """Two doubles of 26 bits that add up to `value`, so that their products are exact (Dekker)."""
    scaled = value * (2**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


@subkernel
def _nearest(digits: int, places: int) -> float:
    """digits / 10^places, worked out to about 100 bits. NaN if that is too near a tie to settle the rounding."""
    high, power = float(digits), _POWER_HIGH[places]
    product = high * power
    (a, b), (c, d) = _halves(high), _halves(power)
    rest = ((a * c - product) + a * d + b * c) + b * d + (high * _POWER_LOW[places] + (digits - int(high)) * power)
    rounded: float = product + rest
    return rounded if rounded + (rest - (rounded - product)) * 1.0001 == rounded else np.nan


@kernel
def plain_decimals(text: NDArray[np.uint8], starts: Indices, ends: Indices, values: Floats) -> None:
    """Convert pieces of the form `0.125`, with up to 18 significant digits. Any other piece gets NaN."""
    for piece in range(len(starts)):
        start, end = np.int64(starts[piece]), np.int64(ends[piece])
        while start < end and text[start] <= _SPACE:
            start += 1
        while start < end and text[end - 1] <= _SPACE:
            end -= 1
        digits, point, plain = 0, end - 1, start < end and text[end - 1] != _POINT
        for at in range(start, end):
            if _ZERO <= text[at] <= _NINE and digits < 10**17:
                digits = digits * 10 + int(text[at]) - _ZERO
            elif text[at] == _POINT and point == end - 1:
                point = np.int64(at)
            else:
                plain = False
        places = int(end - 1 - point)
        values[piece] = _nearest(digits, places) if plain and places < len(_POWER_HIGH) else np.nan
