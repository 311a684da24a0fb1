"""The days that a question means by "next week", "before March" or "2027年1月"."""

import calendar
import re
from datetime import date, timedelta

Period = tuple[date, date]
"""Its first and last day."""

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"january|february|march|april|may(?! (?:i|we)\b)|june|july|august|september|october|november"
    r"|december|jan|feb|apr|aug|sept?|oct|nov|dec"
)
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1, "昨天": -1, "今天": 0, "明天": 1}
_SHIFTS = {
    "last": -1,
    "this": 0,
    "next": 1,
    **dict.fromkeys("上去", -1),
    **dict.fromkeys("下明", 1),
}
_UNITS = {"周": "week", "星期": "week", "月": "month", "季度": "quarter", "年": "year", "天": "day"}
_HAN_MONTHS = ["一", "二", "三", "四", "五", "六", "七", "八", "九", "十", "十一", "十二"]
_PERIOD = re.compile(
    r"(?:\b(?P<bound>before|by|until|after|since) (?:the )?(?P<end>end of (?:the )?)?)?(?:"
    rf"(?P<named>{'|'.join(_DAYS)})"
    r"|(?:\b(?P<way>next|coming|within|last|past) "
    r"|(?P<way_zh>未来|最近|过去))(?P<count>\d{1,3}) ?个?"
    r"(?P<span>day|week|month|天|周|月)s?"
    r"|(?:\b(?P<shift>last|this|next) |(?P<shift_zh>[上去本这今下明])个?|(?<=end of the ))"
    r"(?P<unit>week|month|quarter|year|周|星期|月|季度|年)"
    r"|(?P<iso>\d{4}-\d\d-\d\d)"
    rf"|(?:\b(?P<day>\d\d?)(?:st|nd|rd|th)? )?\b(?P<month>{_MONTH})\b"
    r"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?P<year>\d{4}))?"
    r"|(?:(?P<year_zh>\d{4})年)?(?P<month_zh>\d\d?|十[一二]?|[一二三四五六七八九])月份?"
    r"(?:(?P<day_zh>\d\d?)[日号])?"
    r"|(?<![\d,.])(?P<whole_year>20\d\d)(?![\d,.]\d|\d)年?"
    r")(?P<end_zh>底)?(?P<bound_zh>[之以]?[前后])?"
)


def find_period(text: str, today: date, known: list[date]) -> tuple[Period, re.Match[str]] | None:
    """`text` is in lower case. A month with no year is the nearest that has one of `known`."""
    if not (match := _PERIOD.search(text)):
        return None
    try:
        first, last = _period(match, today, known)
    except (ValueError, OverflowError):  # Such as 31 February.
        return None
    bound, day = match["bound"] or (match["bound_zh"] or "")[-1:], timedelta(days=1)
    if bound in ("by", "until") or (
        bound in ("before", "前") and (match["end"] or match["end_zh"])
    ):
        return (date.min, last), match
    if bound in ("before", "前"):
        return (date.min, first - day), match
    if bound:
        return (first if bound == "since" else last + day, date.max), match
    return (first, last), match


def _period(match: re.Match[str], today: date, known: list[date]) -> Period:
    if match["named"]:
        return (today + timedelta(days=_DAYS[match["named"]]),) * 2
    if match["iso"]:
        return (date.fromisoformat(match["iso"]),) * 2
    if match["whole_year"]:
        return _months(int(match["whole_year"]) * 12, 12)
    if match["span"]:
        days = {"day": 1, "week": 7, "month": 30}[_UNITS.get(match["span"], match["span"])]
        span = timedelta(days=days * int(match["count"]))
        back = (match["way"] or match["way_zh"]) in ("last", "past", "最近", "过去")
        return (today - span, today) if back else (today, today + span)
    if match["unit"]:
        unit = _UNITS.get(match["unit"], match["unit"])
        shift = _SHIFTS.get(match["shift"] or match["shift_zh"], 0)
        if unit == "week":
            monday = today + timedelta(days=7 * shift - today.weekday())
            return monday, monday + timedelta(days=6)
        length = {"month": 1, "quarter": 3, "year": 12}[unit]
        return _months(((today.year * 12 + today.month - 1) // length + shift) * length, length)
    name = match["month_zh"] or match["month"][:3]
    month = int(name) if name.isdigit() else [*_MONTHS, *_HAN_MONTHS].index(name) % 12 + 1
    nearest = min(
        (d for d in known if d.month == month), key=lambda d: abs(d - today), default=today
    )
    year = int(match["year"] or match["year_zh"] or nearest.year)
    if day := match["day"] or match["day_after"] or match["day_zh"]:
        return (date(year, month, int(day)),) * 2
    return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])


def _months(first: int, count: int) -> Period:
    """From the month that is `first` months after the year 0."""
    start, end = (date(month // 12, month % 12 + 1, 1) for month in (first, first + count))
    return start, end - timedelta(days=1)


def describe(period: Period) -> str:
    first, last = period
    if first == date.min or last == date.max:
        return f"≤ {last}" if first == date.min else f"≥ {first}"
    return f"= {first}" if first == last else f"{first} – {last}"
