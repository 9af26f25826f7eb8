"""Names a source in airings and events."""

from urllib.parse import urlsplit


def source_name(url: str) -> str:
    """The address without its login, its query, a session token after a semicolon, or an RTMP stream's key."""
    if "://" not in url:
        return url
    parts = urlsplit(url)
    if "@" in parts.path + parts.query + parts.fragment:  # What was read as the host may be part of a password.
        return f"{parts.scheme}://***"
    path = parts.path.partition(";")[0].partition(" ")[0]
    if parts.scheme.startswith("rtmp"):
        path = "/".join(path.split("/")[:2])
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
