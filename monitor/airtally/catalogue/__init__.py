"""The references, and the table that is kept in step with them.

Names load on first use, so that reading a table does not cost the imports that changing a catalogue does.
"""

from typing import TYPE_CHECKING

from airtally.lazy import lazy_exports

if TYPE_CHECKING:
    from airtally.catalogue.catalogue import Catalogue
    from airtally.catalogue.outcome import Addition, CatalogueError
    from airtally.catalogue.reader import TableReader, open_table
    from airtally.table.shelf import TableRefusedError

__all__ = ["Addition", "Catalogue", "CatalogueError", "TableReader", "TableRefusedError", "open_table"]

__getattr__ = lazy_exports(
    __name__,
    {
        "Addition": "airtally.catalogue.outcome",
        "Catalogue": "airtally.catalogue.catalogue",
        "CatalogueError": "airtally.catalogue.outcome",
        "TableReader": "airtally.catalogue.reader",
        "TableRefusedError": "airtally.table.shelf",
        "open_table": "airtally.catalogue.reader",
    },
)
