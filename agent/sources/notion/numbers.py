"""A number as Notion shows it. The API gives 0.15 for 15%, and the format only in the schema."""

from decimal import Decimal

_SYMBOLS = {
    "dollar": "$",
    "euro": "€",
    "pound": "£",
    "yen": "¥",
    "yuan": "CN¥",
    "rupee": "₹",
    "won": "₩",
}
_CODES = {
    "argentine_peso": "ARS", "australian_dollar": "AUD", "baht": "THB", "bitcoin": "BTC",
    "canadian_dollar": "CAD", "chilean_peso": "CLP", "colombian_peso": "COP",
    "danish_krone": "DKK", "dirham": "AED", "forint": "HUF", "franc": "CHF",
    "hong_kong_dollar": "HKD", "koruna": "CZK", "krona": "SEK", "leu": "RON", "lira": "TRY",
    "mexican_peso": "MXN", "new_taiwan_dollar": "TWD", "new_zealand_dollar": "NZD",
    "norwegian_krone": "NOK", "peruvian_sol": "PEN", "philippine_peso": "PHP", "rand": "ZAR",
    "real": "BRL", "ringgit": "MYR", "riyal": "SAR", "ruble": "RUB", "rupiah": "IDR",
    "shekel": "ILS", "singapore_dollar": "SGD", "uruguayan_peso": "UYU", "zloty": "PLN",
}  # fmt: skip


def number_text(value: float, format: str) -> str:
    """Nothing is rounded but the noise of binary fractions."""
    number = Decimal(repr(_without_noise(value))).normalize() + 0
    if format == "percent":
        return f"{(number * 100).normalize():f}%"
    if format in ("", "number"):
        return f"{number:f}"
    if format == "number_with_commas":
        return f"{number:,f}"
    whole, point, cents = f"{abs(number):,f}".partition(".")
    sign, amount = "-" * (number < 0), whole + point + cents.ljust(2 * bool(point), "0")
    if format in _SYMBOLS:
        return sign + _SYMBOLS[format] + amount
    return f"{sign}{amount} {_CODES.get(format, format.replace('_', ' '))}"


def _without_noise(value: float) -> float:
    if isinstance(value, int) or abs(value) > 1e12:
        return value
    # A difference keeps the noise of its larger terms: 100.1 - 100 is 0.09999999999999432.
    short = round(value, 6)
    is_noise = short and abs(value - short) < 1e-9 and len(repr(value).lstrip("-0.")) > 12
    return short if is_noise else float(f"{value:.15g}")
