"""What a node remembers, and whom it tells: a SQLite file, questions to it, and alerts."""

from semsense.history.labels import annotate, merge, name, split
from semsense.history.reader import History
from semsense.history.records import (
    Activity,
    Alert,
    Entry,
    Moment,
    Notice,
    Outage,
    Outline,
    Query,
    ReceiverState,
    Setup,
    TrackRecord,
    channel,
)

__all__ = [
    "Activity",
    "Alert",
    "Entry",
    "History",
    "Moment",
    "Notice",
    "Outage",
    "Outline",
    "Query",
    "ReceiverState",
    "Setup",
    "TrackRecord",
    "annotate",
    "channel",
    "merge",
    "name",
    "split",
]
