"""Keeps the secrets in URLs out of logs, errors and output."""

import re

_MASK = "***"
_URL = re.compile(r"(?<=://)\S+")
_QUERY_VALUE = re.compile(r"(?<=[?&#;])([^=&#;]*=)?[^&#]+")
_CLOSING = "'\")>.,:"


def redact(text: str) -> str:
    """Masks the password, or lone token, and the query values of every URL in `text`."""
    return _URL.sub(_redact_url, text)


def _redact_url(match: re.Match[str]) -> str:
    url = match[0].rstrip(_CLOSING)
    closing = match[0][len(url) :]
    # People paste passwords unescaped, so everything up to the last "@" may be one.
    login, at, rest = url.rpartition("@")
    user, colon, _ = login.partition(":")
    if at and not re.search(r"[/?#]", user):
        if "?" in login:  # The "@" may as well lie in a query value, and then what follows it is secret too.
            return f"{user}{colon}{_MASK}{closing}"
        url = f"{user}:{_MASK}@{rest}" if colon else f"{_MASK}@{rest}"
    address, mark, query = url.partition("?")
    return address + _QUERY_VALUE.sub(lambda value: f"{value[1] or ''}{_MASK}", mark + query) + closing
