"""Long results as a table, JSON Lines or CSV, in constant memory."""

import csv
import itertools
import json
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from airtally.cli.output import print_table, printable

_ROWS_PER_PAGE = 1000
_FORMULA_MARKS = ("=", "+", "-", "@")


def print_pages(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> bool:
    """A table, aligned and headed anew every so many rows. Returns whether there were any."""
    remaining, printed = iter(rows), False
    while page := list(itertools.islice(remaining, _ROWS_PER_PAGE)):
        print_table(columns, page)
        printed = True
    return printed


def print_csv(columns: Sequence[str], records: Iterable[Mapping[str, object]]) -> None:
    """In UTF-8, whatever the locale."""
    writer = csv.writer(_Utf8Stdout(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([csv_cell(record.get(name)) for name in columns] for record in records)
    sys.stdout.buffer.flush()


def csv_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(_FORMULA_MARKS) else text


class _Utf8Stdout:
    def write(self, text: str) -> None:
        sys.stdout.buffer.write(text.encode())
