"""The tables. Changing one takes a migration, and `REVISION` in peek.py."""

import sqlalchemy as sa

metadata = sa.MetaData()

catalogue = sa.Table("catalogue", metadata, sa.Column("id", sa.Text, primary_key=True))
"""One row."""

generations = sa.Table(
    "generations",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("stamp", sa.Text, nullable=False),
)
"""One row for each transaction that changed what a table should hold."""

models = sa.Table(
    "models",
    metadata,
    sa.Column("medium", sa.Text, primary_key=True),
    sa.Column("model_id", sa.Text, nullable=False),
    sa.Column("shipped", sa.Boolean, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
"""The model in use for each medium. A `shipped` one gives way to its successor at the next reindex."""

recordings = sa.Table(
    "recordings",
    metadata,
    sa.Column("serial", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("duration_s", sa.Double, nullable=False),
    sa.Column("original", sa.Text, index=True),
    sa.Column("changed_in", sa.BigInteger, sa.ForeignKey("generations.number"), nullable=False, index=True),
)
"""Content, which aliases share. Rows are never deleted, so a serial is never used twice."""

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("reference", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("serial", sa.BigInteger, sa.ForeignKey("recordings.serial"), nullable=False, index=True),
    sa.Column("sha256", sa.Text, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("metadata", sa.Text, nullable=False),
    sa.Column("added_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("retired_at", sa.DateTime(timezone=True)),
    sa.UniqueConstraint("reference", "version", name="uq_versions_reference"),
    sa.Index(
        "ix_versions_live",
        "reference",
        unique=True,
        sqlite_where=sa.text("retired_at IS NULL"),
        postgresql_where=sa.text("retired_at IS NULL"),
    ),
)
"""What each id has stood for. Replacing or removing retires a row, so that airings can go on pointing to it."""

fingerprints = sa.Table(
    "fingerprints",
    metadata,
    sa.Column("serial", sa.BigInteger, sa.ForeignKey("recordings.serial"), primary_key=True),
    sa.Column("medium", sa.Text, primary_key=True),
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("record_count", sa.Integer, nullable=False),
    sa.Column("sketch", sa.LargeBinary, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
"""Only of recordings that some id stands for. Rows of a model not yet in use are a reindex's work so far."""
