"""A prompt may hold the current time in any usual format, and no other time may change."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from zoneinfo import ZoneInfo

import pytest

from evaluator.replay import RequestMatcher
from evaluator.replay.timestamps import TimeSpan

NIGHT = datetime(2026, 5, 4, 3, 17, 9, 120000, UTC)
NOW = datetime(2026, 6, 11, 14, 0, 1, 900, UTC)
MATCHER = RequestMatcher(
    recorded_days=[NIGHT.date()],
    now=[NOW.date()],
    recorded_during=TimeSpan(NIGHT.timestamp() - 30, NIGHT.timestamp() + 30),
    started=NOW.timestamp() - 5,
    clock=lambda: NOW.timestamp() + 5,
)
FORMATS = [
    *("%Y-%m-%d %H:%M:%S,%f", "%Y/%m/%d %H:%M", "%Y%m%d_%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S"),
    *("report_%Y-%m-%d_%H-%M-%S.md", "%d-%m-%Y", "%d.%m.%y", "%m/%d/%y %I:%M %p", "%-m/%-d/%Y"),
    *("%a %b %e %H:%M:%S %Z %Y", "%A, %B %d, %Y at %I:%M %p", "%b %d %Y", "%d-%b-%Y", "%B %-dth"),
    *("%A %-d %B %Y - %H:%M", "%Y年%m月%d日 %H:%M", "%H:%M:%S", "%H:%M", "%-I:%M %p", "%I:%M%P"),
]
WRITERS = [
    *(str, repr, datetime.isoformat, datetime.ctime, datetime.timestamp, format_datetime),
    lambda moment: int(moment.timestamp() * 1000),
    lambda moment: moment.astimezone(ZoneInfo("Asia/Kolkata")).strftime("%H:%M"),
    *(lambda moment, form=form: moment.strftime(form) for form in FORMATS),
]


def matches(recorded, sent, matcher=MATCHER):
    return matcher.match(matcher.mask(recorded), matcher.mask(sent)) is not None


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: str(write(NOW)))
def test_the_current_time_may_change_and_another_may_not(write):
    then, other = f"It is {write(NIGHT)}.", timedelta(days=3, minutes=7)
    assert matches(then, f"It is {write(NOW)}.")
    assert not matches(then, f"It is {write(NOW + other)}.")
    assert not matches(f"It is {write(NIGHT + other)}.", f"It is {write(NOW)}.")


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        ("We open at 09:00", "We open at 10:00"),
        ("We open at 03:17", "We open at 15:00"),
        ("Call 1234567890", "Call 1234567891"),
        ("Born May 4, 1990", "Born June 11, 1990"),
    ],
)
def test_an_edited_time_or_number_is_a_change(recorded, sent):
    assert not matches(recorded, sent)


def test_a_recording_that_kept_no_times_lets_no_bare_time_change():
    older = RequestMatcher(recorded_days=[NIGHT.date()], now=[NOW.date()])
    assert not matches("It is 03:17", "It is 14:00", older)
