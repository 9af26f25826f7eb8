import pytest

from airtally.catalogue import Catalogue, CatalogueError, keeper, open_table, reindexing
from airtally.catalogue import catalogue as catalogue_module
from airtally.catalogue.coding import Models
from airtally.errors import MediaError
from airtally.models import default_model
from stock import entries


def models_in(snapshot):
    return {snapshot.model.id} | {entry.fingerprint.model_id for entry in entries(snapshot).values()}


@pytest.fixture
def table(catalogue):
    with open_table(catalogue.settings) as table:
        yield table


def test_a_catalogue_moves_to_another_model_without_the_users_files(catalogue, table, spot, other_model):
    files = [spot("a.wav", 1), spot("alias.wav", 1), spot("b.mp3", 2)]
    catalogue.add(files, metadata={"title": "T"})
    references, serials = catalogue.references(), {id: each.serial for id, each in entries(table.snapshot()).items()}
    for file in files:
        file.unlink()
    catalogue.reindex(other_model)
    assert catalogue.references() == references
    assert {id: each.serial for id, each in entries(table.snapshot()).items()} == serials
    catalogue.add(spot("c.wav", 3))
    assert models_in(table.snapshot()) == {other_model.id}


def test_a_new_shipped_model_is_taken_up_only_by_reindex(catalogue, table, spot, other_model, monkeypatch):
    catalogue.add(spot("a.wav", 1))
    for module in keeper, catalogue_module:
        monkeypatch.setattr(module, "default_model", lambda _: other_model)
    catalogue.add(spot("b.wav", 2))
    assert models_in(table.snapshot()) == {default_model("audio").id}
    catalogue.reindex()
    assert models_in(table.snapshot()) == {other_model.id}


def test_a_plain_reindex_keeps_a_model_that_the_user_chose(airtally, table, spot, other_model, tmp_path):
    (tmp_path / "mine.npz").write_bytes(other_model.to_bytes())
    assert airtally("reindex").exit_code == 1
    assert airtally("reindex", "--model", tmp_path / "mine.npz").exit_code == 0
    airtally("add", spot("a.wav", 1), "--no-keep")
    assert airtally("reindex", "--json").records == [{"model": other_model.id, "references": 1}]
    assert models_in(table.snapshot()) == {other_model.id}


def test_a_reference_without_a_copy_stops_the_move_until_it_is_added_again(catalogue, table, spot, other_model):
    catalogue.add(spot("kept.wav", 1))
    catalogue.add(spot("bare.wav", 2), keep=False)
    before = table.snapshot()
    with pytest.raises(CatalogueError, match="original of bare,"):
        catalogue.reindex(other_model)
    assert table.snapshot() is before
    catalogue.add(spot("bare.wav", 2))
    assert catalogue.reindex(other_model) is other_model
    assert models_in(table.snapshot()) == {other_model.id}


def test_a_failed_move_changes_nothing_and_resumes(catalogue, table, spot, other_model, monkeypatch):
    catalogue.add([spot("a.wav", 1), spot("b.mp3", 2)])
    before, code_file = table.snapshot(), reindexing.code_file

    def fail_on(suffix):
        def code(model, path):
            if path.suffix == suffix:
                raise MediaError("is unreadable.")
            return code_file(model, path)

        monkeypatch.setattr(reindexing, "code_file", code)

    fail_on(".mp3")
    with pytest.raises(CatalogueError, match=r"cannot code b,.*unreadable"):
        catalogue.reindex(other_model)
    assert table.snapshot() is before
    fail_on(".wav")
    catalogue.reindex(other_model)
    assert models_in(table.snapshot()) == {other_model.id}


def test_a_reference_added_during_the_move_moves_too(catalogue, table, spot, other_model):
    catalogue.add(spot("a.wav", 1))
    catalogue.reindex(other_model, advance=lambda _: Catalogue(catalogue.settings).add(spot("late.wav", 2)))
    assert set(entries(table.snapshot())) == {"a", "late"}
    assert models_in(table.snapshot()) == {other_model.id}


def test_codes_made_before_a_move_are_refused_after_it(catalogue, spot, other_model, monkeypatch):
    catalogue.add(spot("a.wav", 1))
    old = catalogue.model()
    catalogue.reindex(other_model)
    monkeypatch.setattr(keeper.Keeper, "models", lambda _: Models(audio=old))
    with pytest.raises(CatalogueError, match="refuses codes"):
        catalogue.add(spot("b.wav", 2))
    assert [reference.id for reference in catalogue.references()] == ["a"]
