"""History."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "channels",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("time_zone", sa.Text, nullable=False),
        sa.Column("labels", sa.Text, nullable=False),
    )
    op.create_table(
        "watches",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("home", sa.Text, nullable=False),
        sa.Column("seen_ms", sa.BigInteger, nullable=False),
        sa.Column("ending", sa.Text),
    )
    op.create_table(
        "periods",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("since_ms", sa.BigInteger, primary_key=True),
        sa.Column("opened_by", sa.Text, primary_key=True),
        sa.Column("until_ms", sa.BigInteger),
        sa.Column("presumed", sa.Boolean, nullable=False),
        sa.Column("watch", sa.Text, sa.ForeignKey("watches.id"), nullable=False),
    )
    op.create_table(
        "spans",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("since_ms", sa.BigInteger, nullable=False),
        sa.Column("until_ms", sa.BigInteger, nullable=False),
        sa.Column("seen_ms", sa.BigInteger, nullable=False),
        sa.Column("cause", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Index("ix_spans_channel", "channel", "since_ms"),
    )
    op.create_table(
        "health",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("at_ms", sa.BigInteger, primary_key=True),
        sa.Column("state", sa.Text, primary_key=True),
        sa.Column("cause", sa.Text),
        sa.Column("reason", sa.Text),
    )
    op.create_table(
        "cues",
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("at_ms", sa.BigInteger, nullable=False),
        sa.Column("raw", sa.Text, nullable=False),
        sa.Column("splice", sa.Text, nullable=False),
        sa.Column("event_id", sa.BigInteger),
        sa.Column("duration_s", sa.Double),
        sa.Column("description", sa.Text, nullable=False),
        sa.Index("ix_cues_channel", "channel", "at_ms"),
    )
    op.create_table(
        "airings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("reported_revision", sa.Integer, nullable=False),
        sa.Column("retracted", sa.Boolean, nullable=False),
        sa.Column("superseded_by", sa.Text),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("reference", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("started_ms", sa.BigInteger, nullable=False),
        sa.Column("ended_ms", sa.BigInteger, nullable=False),
        sa.Column("zero_ms", sa.BigInteger, nullable=False),
        sa.Column("complete", sa.Boolean),
        sa.Column("coverage", sa.Double, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("speed", sa.Double, nullable=False),
        sa.Column("reference_start", sa.Double, nullable=False),
        sa.Column("reference_end", sa.Double, nullable=False),
        sa.Column("matched", sa.Text, nullable=False),
        sa.Column("within", sa.Text),
        sa.Column("aliases", sa.Text, nullable=False),
        sa.Column("alternatives", sa.Text, nullable=False),
        sa.Column("metadata", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("at_connection", sa.Boolean, nullable=False),
        sa.Column("stream_title", sa.Text),
        sa.Index("ix_airings_started", "started_ms"),
        sa.Index("ix_airings_channel", "channel", "started_ms"),
        sa.Index("ix_airings_reference", "reference", "started_ms"),
        sa.Index("ix_airings_zero", "channel", "zero_ms"),
    )
