import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airtally.secrets import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("redis://:hunter2@db:6379/0", "redis://:***@db:6379/0"),
        ("Cannot reach 'http://me:p@ss/w#rd@host/a.mp3'.", "Cannot reach 'http://me:***@host/a.mp3'."),
        ("https://token@host/a", "https://***@host/a"),
        ("http://host/a?key=abc&user=me: refused", "http://host/a?key=***&user=***: refused"),
        ("http://host/a?abc", "http://host/a?***"),
        ("http://a:b@one/ and http://c:d@two/", "http://a:***@one/ and http://c:***@two/"),
        ("http://host:8000/kiss.mp3", "http://host:8000/kiss.mp3"),
        ("What is spots/a@2x.mp3?x=1", "What is spots/a@2x.mp3?x=1"),
    ],
)
def test_secrets_are_masked_and_the_rest_is_kept(text, expected):
    assert redact(text) == expected


@settings(derandomize=True, max_examples=500)
@given(
    st.sampled_from(
        ["redis://:{}@host/0", "http://me:{}@host:80/a?b=c", "http://host:80/a?b={}", "http://me:x@h?b={}"]
    ),
    st.text("Z@:/?#;%!$+'", max_size=8),
)
def test_no_part_of_an_unescaped_secret_survives(template, middle):
    redacted = redact(f"Cannot open {template.format(f'Z{middle}Z')} today")
    assert "Z" not in redacted
    assert redacted.endswith(" today")
    assert redact(redacted) == redacted
