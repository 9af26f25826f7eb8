"""Airtally reports which known ads and tracks aired, where, when and whether whole."""

from typing import TYPE_CHECKING

from airtally.errors import AirtallyError, MediaError, ModelError, TableUnavailableError
from airtally.lazy import lazy_exports

if TYPE_CHECKING:
    from airtally.api import Monitor, scan
    from airtally.catalogue import Addition, Catalogue, CatalogueError
    from airtally.core.airing import Airing, AiringEvent
    from airtally.core.decoders import decode_list, decode_single
    from airtally.core.reference import Reference
    from airtally.records import airing_record
    from airtally.settings import Settings

__all__ = [
    "Addition",
    "Airing",
    "AiringEvent",
    "AirtallyError",
    "Catalogue",
    "CatalogueError",
    "MediaError",
    "ModelError",
    "Monitor",
    "Reference",
    "Settings",
    "TableUnavailableError",
    "airing_record",
    "decode_list",
    "decode_single",
    "scan",
]

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Addition": "airtally.catalogue",
            "Airing": "airtally.core.airing",
            "AiringEvent": "airtally.core.airing",
            "Catalogue": "airtally.catalogue",
            "CatalogueError": "airtally.catalogue",
            "Monitor": "airtally.api",
            "Reference": "airtally.core.reference",
            "Settings": "airtally.settings",
            "airing_record": "airtally.records",
            "decode_list": "airtally.core.decoders",
            "decode_single": "airtally.core.decoders",
            "scan": "airtally.api",
        },
    )
