"""Replace typographic symbols, as pasted from a paper, with ASCII."""

import re
import unicodedata

SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
SUPERSCRIPT_LETTERS = "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
COMBINING_DOTS = {"\u0307": "'", "\u0308": "''", "\u20db": "'''"}

DERIVATIVE_ORDER_PATTERN = re.compile("⁽([¹²³⁴⁵⁶⁷⁸⁹])⁾")
FRACTION_PATTERN = re.compile(rf"((?<![\w.^])\d++ ?)?([¼-¾⅐-⅞]|[{SUPERSCRIPT_DIGITS}]{{1,3}}[⁄/][₀-₉]+)")
# A superscript letter continues an exponent but does not start one, because `kᵃ` is a name.
SUPERSCRIPT_PATTERN = re.compile(f"[⁺⁻{SUPERSCRIPT_DIGITS}][⁺⁻{SUPERSCRIPT_DIGITS}{SUPERSCRIPT_LETTERS}]*")

# NFKC would turn these into operators, and k₋₁ into k-1.
SUBSCRIPT_SIGN_REPLACEMENTS = str.maketrans({"₋": "_m", "₊": "_p"})
ASCII_REPLACEMENTS = str.maketrans(
    {
        **dict.fromkeys("−–—‐", "-"),
        **dict.fromkeys("×·⋅∙∗", "*"),
        **dict.fromkeys("÷∕⁄", "/"),
        **dict.fromkeys("’′ʹ", "'"),
        # The soft hyphen, zero-width characters, and MathML's invisible function application.
        **dict.fromkeys("\u00ad\u200b\u2060\ufeff\u2061", ""),
        **COMBINING_DOTS,
        "\u2062": "*",  # MathML's invisible multiplication.
        "”": "''",
        "≤": "<=",
        "≥": ">=",
        "≠": "!=",
        "∧": "&&",
        "∨": "||",
        "∈": " in ",
        "√": " sqrt ",
    }
)


def normalize_typography(text: str) -> str:
    """Replace typographic symbols with ASCII: `x²−1½` becomes `x^(2)-{1+1/2}`."""
    if text.isascii():
        return text

    text = DERIVATIVE_ORDER_PATTERN.sub(_format_primes, text)
    text = FRACTION_PATTERN.sub(_format_fraction, text)
    text = SUPERSCRIPT_PATTERN.sub(r"^(\g<0>)", text)
    text = unicodedata.normalize("NFKC", text.translate(SUBSCRIPT_SIGN_REPLACEMENTS))
    return text.translate(ASCII_REPLACEMENTS)


def _format_primes(match: re.Match[str]) -> str:
    return "'" * unicodedata.digit(match[1])


def _format_fraction(match: re.Match[str]) -> str:
    """Return the fraction and its integer part in braces, which group without being mistaken for a call."""
    integer_part = f"{match[1]}+" if match[1] else ""
    fraction = unicodedata.normalize("NFKC", match[2])
    return "{" + integer_part + fraction + "}"
