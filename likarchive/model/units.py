"""Unit conversion. A unit is free text until two different ones have to be compared."""

import math
import re
from functools import cache
from typing import Any

from likarchive.errors import LikarchiveError

_ANGLES = {None: 1.0, "rad": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_FACTOR = re.compile(
    rf"\s*([*/·]?)\s*({_NUMBER}|[^\W\d]+|[%°])(?:\s*(?:\^|\*\*)\s*[({{]?([+-]?\d{{1,2}}(?:\.\d+)?)[)}}]?)?"
)
_POWERS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")


def conversion(source: str | None, target: str | None) -> float:
    """The factor that turns a number in ``source`` units into one in ``target`` units."""
    if source == target:
        return 1.0
    import pint

    try:
        if source and target:
            given, wanted = _quantity(source), _quantity(target)
            return float(given.m_as(wanted.units) / wanted.magnitude)
        # Pint takes angles and counts for pure numbers; only a bare factor or a percentage is one here.
        if _quantity(source or target or "").units in (_registry().dimensionless, _registry().percent):
            return float((_quantity(source or "1") / _quantity(target or "1")).m_as(""))
    except (pint.PintError, ArithmeticError):
        pass
    raise LikarchiveError(
        f"the unit '{source or 'none'}' cannot be converted to '{target or 'none'}'",
        "Give both parameters units of the same quantity, written like eV^2, 1e-3 eV^2, cm^3/s, pb or deg",
    )


def radians(unit: str | None) -> float:
    """One ``unit`` in radians; an angle with no unit is in radians."""
    return _ANGLES.get(unit) or conversion(unit, "rad")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _quantity(text: str) -> Any:
    """Pint looks up each name; its own expression parser would also evaluate towers of powers such as 9^9^9."""
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: "^" + power[0].translate(_POWERS), text.strip())
    text = re.sub(r"/\s*\(([^()/]*)\)", lambda group: "/" + "/".join(group[1].replace("*", " ").split()), text)
    if _FACTOR.sub("", text):
        raise ArithmeticError(text)
    result = _registry().Quantity(1.0)
    for operator, word, power in _FACTOR.findall(text):
        factor = float(word) if re.fullmatch(_NUMBER, word) else _registry().Quantity(1.0, word)
        result = result * factor ** (float(power or 1) * (-1 if operator == "/" else 1))
    return result
