"""Values as C writes them."""

from collections.abc import Iterable


def string(text: str) -> str:
    """A literal in which a user's text stays text."""
    letters = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(letters)}"'


def number(value: complex) -> str:
    real, imaginary = (repr(float(part)).replace("inf", "INFINITY") for part in (value.real, value.imag))
    return f"__builtin_complex((double){real}, (double){imaginary})" if value.imag else f"({real})"


def braces(items: Iterable[object], separator: str = ", ") -> str:
    return f"{{{separator.join(map(str, items)) or 0}}}"
