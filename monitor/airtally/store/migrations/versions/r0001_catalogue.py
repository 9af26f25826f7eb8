"""The catalogue."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    catalogue = op.create_table("catalogue", sa.Column("id", sa.Text, primary_key=True))
    op.bulk_insert(catalogue, [{"id": uuid.uuid4().hex}])
    generations = op.create_table(
        "generations",
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("stamp", sa.Text, nullable=False),
    )
    op.bulk_insert(generations, [{"number": 0, "stamp": uuid.uuid4().hex}])
    op.create_table(
        "models",
        sa.Column("medium", sa.Text, primary_key=True),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("shipped", sa.Boolean, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "recordings",
        sa.Column("serial", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("duration_s", sa.Double, nullable=False),
        sa.Column("original", sa.Text, index=True),
        sa.Column("changed_in", sa.BigInteger, sa.ForeignKey("generations.number"), nullable=False, index=True),
    )
    op.create_table(
        "versions",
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
    )
    live = sa.text("retired_at IS NULL")
    op.create_index(
        "ix_versions_live", "versions", ["reference"], unique=True, sqlite_where=live, postgresql_where=live
    )
    op.create_table(
        "fingerprints",
        sa.Column("serial", sa.BigInteger, sa.ForeignKey("recordings.serial"), primary_key=True),
        sa.Column("medium", sa.Text, primary_key=True),
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("record_count", sa.Integer, nullable=False),
        sa.Column("sketch", sa.LargeBinary, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
