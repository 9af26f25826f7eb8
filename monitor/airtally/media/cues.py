"""Reads SCTE-35 splice messages."""

import logging
from typing import Any

from airtally.media.psi import checksum
from airtally.media.scene import Cue

_log = logging.getLogger(__name__)

_SPLICE_INSERT, _TIME_SIGNAL = 5, 6
_COMMAND_AT = 13
# Segmentation types that begin a break, an advertisement, a placement opportunity or a block of advertisements. The
# next number ends each.
_STARTS = frozenset({0x22, 0x30, 0x32, 0x34, 0x36, 0x44, 0x46})


def read_splice(message: bytes) -> tuple[Cue, float | None] | None:
    """The cue and its timestamp, if it has one. None for a heartbeat, or a message that is damaged or encrypted."""
    if len(message) <= _COMMAND_AT or checksum(message[:-4]) != message[-4:] or message[4] & 0x80:
        return None
    if message[_COMMAND_AT] not in (_SPLICE_INSERT, _TIME_SIGNAL):
        return None
    import threefive  # type: ignore[import-untyped]  # Radio never needs it.

    try:
        parsed = threefive.Cue(f"0x{message.hex()}")
        stamp_s = parsed.command.pts_time
        return _cue(parsed, message), None if stamp_s is None else stamp_s + parsed.info_section.pts_adjustment
    except Exception as error:  # noqa: BLE001 - the parser lets through whatever a malformed field makes Python raise
        _log.warning("An SCTE-35 message cannot be read (%s).", type(error).__name__)
        return None


def _cue(parsed: Any, message: bytes) -> Cue:
    command = parsed.command
    if message[_COMMAND_AT] == _SPLICE_INSERT:
        if command.splice_event_cancel_indicator:
            return Cue("signal", 0.0, command.splice_event_id, None, "Splice Cancelled", message)
        kind = "out" if command.out_of_network_indicator else "in"
        return Cue(kind, 0.0, command.splice_event_id, command.break_duration, command.name, message)
    segments = [each for each in parsed.descriptors if getattr(each, "segmentation_type_id", None) is not None]
    if not segments:
        return Cue("signal", 0.0, None, None, command.name, message)
    # Where one advertisement ends as the next begins, the break goes on.
    main = min(segments, key=lambda each: ("out", "in", "signal").index(_kind(each.segmentation_type_id)))
    description = ", ".join(each.segmentation_message or command.name for each in segments)
    event_id = int(main.segmentation_event_id, 16)
    return Cue(_kind(main.segmentation_type_id), 0.0, event_id, main.segmentation_duration, description, message)


def _kind(segmentation_type: int) -> str:
    return "out" if segmentation_type in _STARTS else "in" if segmentation_type - 1 in _STARTS else "signal"
