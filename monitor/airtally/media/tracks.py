"""What a source holds, and which of its tracks are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from airtally.errors import MediaError

CUES = "scte_35"
_MAX_LISTED = 40


class TrackError(MediaError):
    """The wanted sound is not among what the source holds. The message lists what is."""


@dataclass(frozen=True)
class Track:
    """`kind` is audio, video, cover, subtitle or data. `id` is the container's own: in MPEG-TS, the PID.

    `preference` ranks sound tracks when the user names none; the first of the highest is heard.
    """

    kind: str
    codec: str
    id: int
    language: str | None = None
    programme: int | None = None
    name: str | None = None
    preference: int = 0


@dataclass(frozen=True)
class Selection:
    """`audio_track` is a language, or a number counted from 1 among the programme's sound tracks.

    With `pictures`, the programme's pictures and cues are read too, and it need not have sound. Without `sound`, they
    alone are read, because the sound comes from elsewhere.
    """

    programme: int | None = None
    audio_track: int | str | None = None
    pictures: bool = False
    sound: bool = True

    def companions(self, tracks: Sequence[Track], chosen: Track) -> list[Track]:
        """What is read beside the chosen track: its programme's pictures, and their cues."""
        own = [track for track in tracks if self.pictures and track.programme == chosen.programme]
        pictures = [track for track in own if track.kind == "video"][:1]
        cues = [track for track in own if pictures and track.codec == CUES]
        return [track for track in pictures + cues if track != chosen]

    def candidates(self, tracks: Sequence[Track]) -> list[Track]:
        """The sound tracks that fit, best first. Without a programme they are those of the first that has sound.

        Where there is no sound, the picture track stands in if pictures are wanted.
        """
        sound = [track for track in tracks if track.kind == "audio"]
        if self.pictures and self.audio_track is None:
            meant = [track for track in tracks if self.programme is None or track.programme in (None, self.programme)]
            pictures = [track for track in meant if track.kind == "video"]
            if pictures and not (self.sound and any(track.kind == "audio" for track in meant)):
                return pictures[:1]
        if not self.sound:
            raise TrackError("there is no picture track")
        if not sound:
            held = ", ".join(dict.fromkeys(f"{track.codec} {track.kind}" for track in tracks))
            raise TrackError(f"there is no sound track{f', only {held}' if held else ''}")
        # A source without programmes, such as a channel's backup over Icecast, can only be the one that is meant.
        programme = sound[0].programme if None in (self.programme, sound[0].programme) else self.programme
        own = [track for track in sound if track.programme == programme]
        if not own:
            raise TrackError(f"there is no programme {programme} with sound; there is {_describe(tracks)}")
        wanted = self.audio_track
        if isinstance(wanted, int):
            own = own[wanted - 1 : wanted] if wanted > 0 else []
        elif wanted is not None and (len(own) > 1 or own[0].language):
            own = [track for track in own if (track.language or "").casefold() == wanted.casefold()]
        if not own:
            within = [track for track in tracks if track.programme == programme]
            raise TrackError(f"there is no audio track {wanted}; there is {_describe(within)}")
        return sorted(own, key=lambda track: -track.preference)


def numbered(tracks: Sequence[Track]) -> list[tuple[int | None, Track]]:
    """Each track with the number by which `audio_track` names it, if it is sound."""
    counts: dict[int | None, int] = {}
    pairs: list[tuple[int | None, Track]] = []
    for track in tracks:
        counts[track.programme] = counts.get(track.programme, 0) + (track.kind == "audio")
        pairs.append((counts[track.programme] if track.kind == "audio" else None, track))
    return pairs


def language_of(label: str | None) -> str | None:
    """A stream's own label goes into messages, so only what looks like a language is kept."""
    fits = label and len(label) <= 16 and label.isascii() and label.replace("-", "").isalnum() and label != "und"
    return label if fits else None


def _describe(tracks: Sequence[Track]) -> str:
    programmes: dict[int | None, list[str]] = {}
    for number, track in [pair for pair in numbered(tracks) if pair[0]][:_MAX_LISTED]:
        details = ", ".join(filter(None, [track.language, track.codec]))
        programmes.setdefault(track.programme, []).append(f"track {number} ({details})")
    return "; ".join(
        ("" if programme is None else f"programme {programme} with ") + ", ".join(entries)
        for programme, entries in programmes.items()
    )
