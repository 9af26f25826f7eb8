from airtally.media import find_media


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_folders_are_walked_in_order_and_strays_passed_over(tmp_path):
    wanted = make(tmp_path, "a.MP3", "b/c d.wav", "b/広告.flac", "e.ts")
    make(tmp_path, ".DS_Store", "._a.mp3", "notes.txt", "b/cover.jpg", "list.m3u", ".trash/old.mp3", "Thumbs.db")
    assert find_media([tmp_path]) == wanted


def test_a_path_named_outright_is_always_tried(tmp_path):
    named = [*make(tmp_path, "notes.txt", ".hidden.mp3"), tmp_path / "missing.mp3"]
    assert find_media(named) == named


def test_a_file_named_twice_is_found_once(tmp_path, monkeypatch):
    files = make(tmp_path, "a.mp3")
    monkeypatch.chdir(tmp_path)
    assert find_media([tmp_path, "a.mp3", "."]) == files


def test_links_to_folders_are_followed_but_not_round_in_circles(tmp_path):
    make(tmp_path, "elsewhere/a.mp3")
    (tmp_path / "spots").mkdir()
    (tmp_path / "spots/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "spots")
    assert find_media([tmp_path / "spots"]) == [tmp_path / "spots/more/a.mp3"]
