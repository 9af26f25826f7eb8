import io
import json
import os
import sys

from airtally.cli.output import print_error, print_json, print_table, progress

AWKWARD = "[bold]:smile:\x1b[2J\n\u202e"


def test_a_table_aligns_wide_scripts_and_numbers(capsys):
    print_table(["Id", "Plays", "Note"], [["広告", 5, None], ["e\u0301", 120, "x"]])
    assert capsys.readouterr().out.splitlines() == ["Id    Plays  Note", "広告      5", "e\u0301       120  x"]


def test_users_text_stays_text(capsys):
    print_table(["Id"], [[AWKWARD]])
    print_error(AWKWARD)
    shown = r"[bold]:smile:\x1b[2J\n\u202e"
    assert capsys.readouterr() == (f"Id\n{shown}\n", f"Error: {shown}\n")


def test_errors_hold_no_secrets(capsys):
    print_error("redis://:hunter2@db refused")
    assert capsys.readouterr().err == "Error: redis://:***@db refused\n"


def test_a_record_is_one_line_that_reads_back_the_same(capsys):
    record = {"id": AWKWARD + "広告\u2028" + os.fsdecode(b"\xe9")}
    print_json(record)
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == [record]


def test_a_terminal_that_lacks_a_script_gets_escapes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    print_table(["Id"], [["é"]])
    assert stream.buffer.getvalue() == b"Id\n\\xe9\n"


def test_progress_is_silent_in_a_log(capsys):
    with progress("Adding", 2) as advance:
        advance()
    assert capsys.readouterr() == ("", "")


def test_progress_on_a_terminal_leaves_piped_results_alone(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress("Adding [red]", 2) as advance:
        advance()
        print_json({"a": 1})
    out, err = capsys.readouterr()
    assert out == '{"a": 1}\n'
    assert "Adding [red]" in err
    assert "50%" in err
