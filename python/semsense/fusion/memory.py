"""What the fusion node has learned, in a form that outlasts it: by name, in Hz and in seconds."""

from dataclasses import dataclass, field

from semsense.values import Line


@dataclass(frozen=True)
class TrackMemory:
    number: int
    first_seen: str
    last_s: float  # since 1970
    head: dict[str, float]  # its channel and habits, by the fields of the association's HEAD
    levels: dict[str, dict[str, float]]  # its pattern: by receiver, the fields of LEVEL


@dataclass(frozen=True)
class Memory:
    tracks: list[TrackMemory] = field(default_factory=list)
    last_number: int = 0  # the highest that a track has ever had
    tuning_hz: dict[str, float] = field(default_factory=dict)  # how much higher each receiver hears
    shadowing_db: float | None = None
    habits: Line = field(
        default_factory=dict
    )  # the self-survey's: sensitivities, and changes in them
