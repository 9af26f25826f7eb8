import shutil

import numpy as np
import pytest
import sqlalchemy as sa

import sounds
from airtally.catalogue import CatalogueError, adding, batches, coding, open_table
from airtally.core import enrol
from airtally.store import schema
from airtally.store.database import Database
from stock import entries


def in_table(catalogue):
    with open_table(catalogue.settings) as table:
        return entries(table.snapshot())


def originals(catalogue):
    return {path.read_bytes() for path in catalogue.settings.home.glob("originals/*/*")}


def outcomes(additions):
    return [addition.outcome for addition in additions]


def test_a_reader_started_on_an_empty_home_sees_additions_and_removals(catalogue, spot):
    with open_table(catalogue.settings) as table:
        assert not table.snapshot().segments
        assert table.snapshot() is table.snapshot()
        catalogue.add(spot("Été 夏 30s.mp3", 1), kind="music", metadata={"Title": "007"})
        (reference,) = catalogue.references()
        assert (reference.id, reference.kind, reference.metadata) == ("Été 夏 30s", "music", {"title": "007"})
        assert reference.duration_s == pytest.approx(5, abs=0.1)
        assert entries(table.snapshot())[reference.id].reference == reference
        catalogue.remove("E\u0301te\u0301 夏 30s")
        assert not table.snapshot().segments


def test_adding_the_same_content_again_changes_nothing(catalogue, spot):
    catalogue.add(spot("a.wav", 1), kind="music", metadata={"title": "A"})
    with open_table(catalogue.settings) as table:
        before = table.snapshot(), catalogue.references(), originals(catalogue)
        assert outcomes(catalogue.add([spot("a.wav", 1), spot("a.mp3", 1)])) == ["unchanged", "unchanged"]
        assert (table.snapshot(), catalogue.references(), originals(catalogue)) == before


def test_adding_again_updates_only_the_fields_given(catalogue, spot):
    catalogue.add(spot("a.wav", 1), metadata={"title": "A", "isci": "1", "campaign": "Spring"})
    assert outcomes(catalogue.add(spot("a.wav", 1), metadata={"title": "B", "campaign": ""})) == ["updated"]
    reference = in_table(catalogue)["a"].reference
    assert (reference.version, reference.metadata) == (1, {"title": "B", "isci": "1"})


def test_other_content_under_a_known_id_needs_replace(catalogue, spot):
    catalogue.add(spot("a.wav", 1), metadata={"title": "A"})
    first, kept = in_table(catalogue)["a"], originals(catalogue)
    path = spot("a.wav", 2)
    assert "--replace" in catalogue.add(path)[0].error
    assert (in_table(catalogue)["a"].serial, originals(catalogue)) == (first.serial, kept)

    assert outcomes(catalogue.add(path, replace=True) + catalogue.add(path, replace=True)) == ["replaced", "unchanged"]
    second = in_table(catalogue)["a"]
    assert (second.reference.version, second.reference.metadata) == (2, {"title": "A"})
    assert second.serial > first.serial
    assert originals(catalogue) == {path.read_bytes()}


def test_replace_takes_a_file_even_if_it_sounds_the_same(catalogue, spot):
    catalogue.add(spot("a.mp3", 1))
    master = spot("a.wav", 1)
    assert outcomes(catalogue.add(master, replace=True)) == ["replaced"]
    assert originals(catalogue) == {master.read_bytes()}


def test_two_ids_can_swap_their_content(catalogue, spot):
    catalogue.add([spot("a.wav", 1), spot("b.wav", 2)])
    before, kept = in_table(catalogue), originals(catalogue)
    assert outcomes(catalogue.add([spot("a.wav", 2), spot("b.wav", 1)], replace=True)) == ["replaced", "replaced"]
    after = in_table(catalogue)
    assert np.array_equal(after["a"].fingerprint.records, before["b"].fingerprint.records)
    assert np.array_equal(after["b"].fingerprint.records, before["a"].fingerprint.records)
    assert originals(catalogue) == kept


def test_two_files_with_one_stem_do_not_replace_each_other(catalogue, spot):
    first, second = catalogue.add([spot("north/a.wav", 1), spot("south/a.wav", 2)], replace=True)
    assert (first.outcome, second.outcome) == ("added", "failed")
    assert first.path in second.error


def test_the_same_content_under_a_new_id_is_an_alias(catalogue, spot):
    additions = catalogue.add([spot("master.wav", 1), spot("copy.wav", 1), spot("coded.mp3", 1), spot("other.wav", 2)])
    assert [addition.alias_of for addition in additions] == [None, "master", "master", None]
    assert {id: entry.reference.aliases for id, entry in in_table(catalogue).items()} == {
        "master": ("copy", "coded"),
        "other": (),
    }
    assert [reference.id for reference in catalogue.references()] == ["coded", "copy", "master", "other"]


@pytest.mark.parametrize("change", ["remove", "replace"])
def test_an_alias_outlives_the_first_id(catalogue, spot, change):
    catalogue.add(spot("a.wav", 1), metadata={"title": "A"})
    path = spot("b.wav", 1)
    catalogue.add(path, metadata={"title": "B"})
    serial = in_table(catalogue)["a"].serial
    if change == "remove":
        catalogue.remove("a")
    else:
        catalogue.add(spot("a.wav", 2), replace=True)
    entry = in_table(catalogue)["b"]
    assert (entry.serial, entry.reference.aliases, entry.reference.metadata) == (serial, (), {"title": "B"})
    assert path.read_bytes() in originals(catalogue)


def test_removing_needs_no_file_and_keeps_the_rows_that_history_needs(catalogue, spot):
    path = spot("a.wav", 1)
    catalogue.add(path)
    path.unlink()
    catalogue.remove(["a", "a"])
    assert (catalogue.references(), in_table(catalogue), originals(catalogue)) == ([], {}, set())
    catalogue.add(spot("a.wav", 1))
    with Database(catalogue.settings).reading() as connection:
        rows = connection.execute(sa.select(schema.versions).order_by("number")).all()
    assert [(row.version, row.serial, row.retired_at is None) for row in rows] == [(1, 1, False), (2, 2, True)]


def test_one_unknown_id_removes_nothing(catalogue, spot):
    catalogue.add(spot("a.wav", 1))
    with pytest.raises(CatalogueError, match="'typo'"):
        catalogue.remove(["a", "typo"])
    assert list(in_table(catalogue)) == ["a"]


def test_an_array_is_added_like_a_file(catalogue, spot):
    samples = sounds.spot(1, 5, 22050)
    assert catalogue.add_samples(np.stack([samples, samples], 1), 22050, id="array").outcome == "added"
    assert catalogue.add_samples(np.stack([samples, samples], 1), 22050, id="array").outcome == "unchanged"
    assert catalogue.add(spot("file.wav", 1))[0].alias_of == "array"
    with pytest.raises(CatalogueError, match="The array is silent"):
        catalogue.add_samples(np.zeros(80_000), 16_000, id="silence")


def test_a_long_add_publishes_as_it_goes(catalogue, spot, monkeypatch):
    monkeypatch.setattr(batches, "_SHORTEST_S", 0)
    monkeypatch.setattr(batches, "_WORK_PER_COMMIT", 0)
    seen = []
    catalogue.add([spot("a.wav", 1), spot("b.wav", 2)], report=lambda _: seen.append(list(in_table(catalogue))))
    assert seen == [["a"], ["a", "b"]]


def test_a_file_that_changes_while_it_is_added_is_refused(catalogue, spot, monkeypatch):
    other = spot("other.wav", 2)

    def code_then_overwrite(model, path):
        coded = coding.code_file(model, path)
        shutil.copy(other, path)
        return coded

    monkeypatch.setattr(adding, "code_file", code_then_overwrite)
    assert "changed while" in catalogue.add(spot("a.wav", 1))[0].error
    assert (catalogue.references(), originals(catalogue)) == ([], set())


def test_a_file_past_the_length_limit_is_refused(catalogue, spot, monkeypatch):
    monkeypatch.setattr(enrol, "MAX_REFERENCE_S", 3)
    assert "longer than" in catalogue.add(spot("a.wav", 1))[0].error


@pytest.mark.parametrize("options", [{"id": " "}, {"id": "a\nb"}, {"id": "a" * 256}, {"metadata": {"year": 1999}}])
def test_bad_labels_are_refused_before_anything_is_made(catalogue, spot, options):
    with pytest.raises(CatalogueError):
        catalogue.add(spot("a.wav", 1), **options)
    assert not catalogue.settings.home.exists()
