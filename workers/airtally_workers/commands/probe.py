"""`airtally probe`"""

import click

from airtally.cli.output import print_json, print_note, print_table


@click.command("probe")
@click.argument("url")
@click.option("--programme", type=click.IntRange(1, 65535), help="The MPEG-TS programme to listen to.")
@click.option("--audio-track", metavar="NUMBER|LANGUAGE", help="The sound track to listen to.")
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this header. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each track.")
def command(url: str, programme: int | None, audio_track: str | None, headers: tuple[str, ...], as_json: bool) -> None:
    """List a source's programmes and tracks, or say why it fails.

    Listens as `watch` would, until sound comes. Exits with status 1 if none does.
    """
    from airtally.errors import MediaError
    from airtally.media.tracks import numbered
    from airtally_workers.channel_config import ChannelConfig
    from airtally_workers.sources.factory import check_url
    from airtally_workers.sources.probe import probe

    try:
        check_url(url)
    except ValueError as error:
        raise click.BadParameter(f"it {error}", param_hint="URL") from None
    track = int(audio_track) if audio_track and audio_track.isdecimal() else audio_track
    channel = ChannelConfig("probe", url, headers=dict(map(_header, headers)), programme=programme, audio_track=track)
    try:
        findings = probe(channel)
    except MediaError as error:
        raise MediaError(f"The source cannot be heard: {error}.") from None
    records = [
        {
            "programme": track.programme,
            "name": track.name,
            "kind": track.kind,
            "audio_track": number,
            "codec": track.codec,
            "language": track.language,
            "pid": None if track.programme is None else track.id,
            "heard": track is findings.heard,
        }
        for number, track in numbered(findings.tracks)
    ]
    if as_json:
        for record in records:
            print_json(record)
    else:
        rows = [[*{**record, "heard": "yes" if record["heard"] else None}.values()] for record in records]
        print_table([column.upper() for column in records[0]], rows)
    if findings.title:
        print_note(f"Now playing: {findings.title}")


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not (colon and name.isascii() and name.replace("-", "").replace("_", "").isalnum() and value.isprintable()):
        raise click.BadParameter("a header is written 'Name: value'", param_hint="--header")
    return name, value.strip()
