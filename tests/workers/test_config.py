import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airtally.errors import AirtallyError
from airtally_workers.config import ChannelConfig, parse_channels


@pytest.mark.parametrize(
    ("argument", "name", "url"),
    [
        ("kiss=http://h/s.mp3?a=b", "kiss", "http://h/s.mp3?a=b"),
        ("Радио 1=https://h/s", "Радио 1", "https://h/s"),
        ("http://h:8000/live.mp3", "h:8000/live.mp3", None),
        ("http://user:secret@h/live?token=secret", "h/live", None),
        ("http://h/;session=secret", "h", None),
        ("-", "stdin", None),
        ("sdr=-", "sdr", "-"),
        ("device:hw:CARD=1", "device:hw:CARD=1", None),
        ("studio=device:hw:CARD=1", "studio", "device:hw:CARD=1"),
        ("http://[::1]:8000/a%20b", "[::1]:8000/a b", None),
    ],
)
def test_a_channel_is_named_by_its_argument_or_by_its_address_without_secrets(argument, name, url):
    (channel,) = parse_channels([argument])
    assert channel == ChannelConfig(name, url or argument)
    assert "secret" not in repr(channel)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("recording.mp3", "address with http"),
        ("a=file:///recording.mp3", "address with http"),
        ("user:secret@h/live", "address with http"),
        ("=http://h/", "empty name"),
        ("http:///live", "no host"),
        ("http://h:99999/", "host or port"),
        ("http://a..b/", "host or port"),
        ("http://user:secret/x@h/", "host or port"),
        ("http://user:12/secret@h/", "needs a name"),
        ("rtmp://h/live/secret", "needs a name"),
        ("a\x1bb=http://h/", "control character"),
    ],
)
def test_a_bad_argument_is_refused_by_its_number_and_cause(argument, cause):
    with pytest.raises(AirtallyError, match=f"Channel 2 .*{cause}") as refusal:
        parse_channels(["http://h/good", argument])
    assert "secret" not in str(refusal.value)


def test_two_channels_cannot_share_a_name():
    with pytest.raises(AirtallyError, match="Two channels are called 'h/live'"):
        parse_channels(["http://h/live?id=1", "http://h/live?id=2"])


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text(), st.text())
def test_any_text_gives_a_channel_or_a_refusal_and_never_shows_the_token(name, host, path):
    try:
        shown = parse_channels([f"{name}http://{host}/{path}?token=SeCrEt"])[0].name
    except AirtallyError as refusal:
        shown = str(refusal)
    assert shown
    assert "SeCrEt" not in shown
