"""Airtally reports which known ads and tracks aired, where, when and whether whole."""

from typing import TYPE_CHECKING

from airtally.errors import AirtallyError, MediaError, ModelError, TableUnavailableError
from airtally.lazy import lazy_exports

if TYPE_CHECKING:
    from airtally.api import Monitor, scan
    from airtally.catalogue import Addition, Catalogue, CatalogueError
    from airtally.core.airing import Airing, AiringEvent
    from airtally.core.decoders import codes_of, decode_list, decode_single
    from airtally.core.reference import Reference
    from airtally.media import conform
    from airtally.models import load_model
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
    "codes_of",
    "conform",
    "decode_list",
    "decode_single",
    "load_model",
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
            "codes_of": "airtally.core.decoders",
            "conform": "airtally.media",
            "decode_list": "airtally.core.decoders",
            "decode_single": "airtally.core.decoders",
            "load_model": "airtally.models",
            "scan": "airtally.api",
        },
    )
