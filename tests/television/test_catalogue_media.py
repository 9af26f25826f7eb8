"""A catalogue of sound and pictures, on both kinds of table."""

import multiprocessing
import os
import signal
from dataclasses import replace

import pytest

import sounds
from airtally.backup.restoring import restore
from airtally.backup.saving import save
from airtally.catalogue import Catalogue, CatalogueError, coding, open_table
from airtally.models import default_model
from airtally.settings import Settings
from airtally.store.codes import Codes
from airtally.table.file_shelf import FileShelf
from airtally.table.redis_shelf import RedisShelf
from airtally.table.writer import TableWriter
from stock import contents, entries
from telly import RATE, Piece, black, footage, silence, sound, spot, still

BOTH = ("audio", "video")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spots")
    pieces = {
        "tv": spot(1),
        "other": spot(2),
        "reshot": Piece(sound(1), footage(3)),
        "dubbed": Piece(sound(3), footage(1)),
        "mute": Piece(None, footage(1)),
        "silent": Piece(silence(), footage(4)),
        "dark": Piece(sound(5), black()),
        "slate": Piece(sound(6), still(6)),
        "void": Piece(silence(), black()),
        "photo": Piece(None, still(6)),
    }
    return {name: piece.write(folder / f"{name}.mp4") for name, piece in pieces.items()} | {
        "copy": spot(1).write(folder / "copy.mp4", options={"crf": "26"}),
        "slate-copy": pieces["slate"].write(folder / "slate-copy.mp4", options={"crf": "26"}),
        "radio": sounds.write(folder / "radio.wav", sound(1), RATE),
        "covered": sounds.write(folder / "covered.mp3", sound(7), RATE, cover=True),
    }


@pytest.fixture(params=["files", "redis"])
def settings(request):
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None
    return Settings.from_environment(redis_url=url)


@pytest.fixture
def catalogue():
    with Catalogue() as catalogue:
        yield catalogue


def held(settings):
    """The records of each id, for sound and for pictures."""
    with open_table(settings) as table:
        snapshot = table.snapshot()
        return contents(snapshot), contents(snapshot.video) if snapshot.video else {}


def another(medium):
    model = default_model(medium)
    return replace(model, keys=model.keys._replace(bits=model.keys.bits - 1))


def test_a_file_is_added_with_the_tracks_that_are_usable(airtally, files):
    media = {"tv": BOTH, "mute": ("video",), "silent": ("video",), "dark": ("audio",), "slate": BOTH}
    media["covered"] = ("audio",)
    assert airtally("add", *(files[name] for name in media)).exit_code == 0
    assert {each["id"]: tuple(each["media"]) for each in airtally("list", "--json").records} == media
    assert "audio+video" in airtally("list").stdout
    with open_table(Settings.from_environment()) as table:
        snapshot = table.snapshot()
    for medium, found in zip(BOTH, (entries(snapshot), entries(snapshot.video)), strict=True):
        assert {id: entry.reference.media for id, entry in found.items()} == {
            id: has for id, has in media.items() if medium in has
        }
    assert entries(snapshot)["tv"].serial == entries(snapshot.video)["tv"].serial


@pytest.mark.parametrize(("name", "reasons"), [("void", ["silent", "black"]), ("photo", ["no sound", "still"])])
def test_a_file_with_no_usable_track_is_refused_with_both_reasons(catalogue, files, name, reasons):
    (addition,) = catalogue.add(files[name])
    assert all(words in addition.error for words in [f"{name}.mp4 has no usable track", *reasons])
    assert catalogue.references() == []


def test_only_a_file_with_all_the_same_media_is_an_alias(catalogue, files):
    names = ["tv", "reshot", "dubbed", "radio", "mute", "copy", "slate", "slate-copy"]
    aliases = {each.id: each.alias_of for each in catalogue.add([files[name] for name in names])}
    assert aliases == dict.fromkeys(names) | {"copy": "tv", "slate-copy": "slate"}


def test_other_pictures_under_a_known_id_are_a_change(catalogue, files):
    catalogue.add(files["tv"])
    outcomes = [catalogue.add(files[name], id="tv")[0].outcome for name in ("copy", "reshot", "radio")]
    assert outcomes == ["unchanged", "failed", "failed"]
    assert catalogue.add(files["radio"], id="tv", replace=True)[0].outcome == "replaced"
    assert [each.media for each in catalogue.references()] == [("audio",)]
    assert held(catalogue.settings)[1] == {}


def test_a_radio_catalogue_never_loads_the_video_model(catalogue, files, monkeypatch):
    monkeypatch.setattr(coding, "default_model", {"audio": default_model("audio")}.__getitem__)
    assert catalogue.add(files["radio"])[0].outcome == "added"
    with open_table(catalogue.settings) as table:
        assert table.snapshot().video is None


def test_a_snapshot_is_the_same_object_until_either_medium_changes(settings, files):
    with Catalogue(settings) as catalogue, open_table(settings) as table:
        catalogue.add(files["mute"])
        first = table.snapshot()
        assert (contents(first), set(contents(first.video))) == ({}, {"mute"})
        assert table.snapshot() is first
        catalogue.add(files["radio"])
        second = table.snapshot()
        assert (set(contents(second)), second.video) == ({"radio"}, first.video)
        catalogue.remove("mute")
        assert table.snapshot().video is None


@pytest.mark.parametrize("medium", BOTH)
def test_reindex_moves_only_the_medium_of_its_model(settings, files, medium):
    with Catalogue(settings) as catalogue, open_table(settings) as table:
        catalogue.add([files["tv"], files["mute"], files["radio"]])
        catalogue.reindex(another(medium))
        catalogue.reindex()
        catalogue.add(files["other"])
        snapshot = table.snapshot()
        for each, part, own in zip(BOTH, (snapshot, snapshot.video), ("radio", "mute"), strict=True):
            model = another(each) if each == medium else default_model(each)
            assert part.model.id == model.id
            found = {id: entry.fingerprint.model_id for id, entry in entries(part).items()}
            assert found == dict.fromkeys(["tv", "other", own], model.id)


def test_pictures_without_an_original_hold_back_only_their_own_medium(catalogue, files):
    catalogue.add(files["mute"], keep=False)
    with pytest.raises(CatalogueError, match="no copy of the original of mute"):
        catalogue.reindex(another("video"))
    assert catalogue.reindex(another("audio")).id == catalogue.model().id


def test_lost_pictures_are_repaired(catalogue, files):
    catalogue.add(files["mute"])
    whole = held(catalogue.settings)
    (segment,) = catalogue.settings.home.glob("table/*.segment")
    segment.unlink()
    assert held(catalogue.settings) == whole


@pytest.mark.parametrize(("step", "calls"), [("put", 1), ("put", 2), ("_hold", 2), ("_rewrite", 2), ("publish", 1)])
def test_kill_9_never_leaves_one_medium_without_the_other(settings, files, tmp_path, step, calls):
    def add_and_die():
        owner = {"put": Codes, "publish": RedisShelf if settings.redis_url else FileShelf}.get(step, TableWriter)
        function, done = getattr(owner, step), []

        def then_die(*arguments):
            done.append(function(*arguments))
            return done[-1] if len(done) < calls else os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, step, then_die)
        Catalogue(settings).add(files["other"])

    with Catalogue(settings) as catalogue:
        catalogue.add(files["tv"])
    process = multiprocessing.get_context("fork").Process(target=add_and_die)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    if settings.redis_url:
        heard, seen = held(replace(settings, home=tmp_path / "worker"))
        assert set(heard) == set(seen) == ({"tv", "other"} if step == "publish" else {"tv"})
    heard, seen = held(settings)
    assert set(heard) == set(seen) == ({"tv"} if step == "put" else {"tv", "other"})


def test_a_backup_brings_back_both_media_and_nothing_later(settings, files, tmp_path):
    with Catalogue(settings) as catalogue:
        catalogue.add([files["tv"], files["mute"]])
        before, references = held(settings), catalogue.references()
        save(settings, tmp_path / "backup", overwrite=False)
        catalogue.add(files["other"])
    restore(settings, tmp_path / "backup", overwrite=True)
    assert (held(settings), Catalogue(settings).references()) == (before, references)


def test_postgresql_lists_the_media(database_url, files):
    with Catalogue(Settings.from_environment(database_url=database_url)) as catalogue:
        catalogue.add([files["tv"], files["mute"], files["radio"]])
        assert [each.media for each in catalogue.references()] == [("video",), ("audio",), BOTH]
