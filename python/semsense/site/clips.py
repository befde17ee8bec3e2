"""The site file's [clips] table."""

from pydantic import Field

from semsense.files import Table

PEAK = 6  # times the budget, at which clips that wait are sent
_TIMING_BYTES_PER_S, _EVIDENCE_BYTES_PER_S = 4000, 16_000


class Clips(Table):
    evidence: bool = False  # whether to keep what was sent on the watched channels
    fix_bytes: int = Field(default=8000, ge=2000, le=64_000)  # for a signal and one reference
    again_s: float = Field(default=10.0, ge=1)  # between fixes of a signal that stays on
    bytes_per_s: int | None = Field(default=None, ge=0, le=200_000)  # of each receiver; 0 is off
    memory_mb: float = Field(default=64, ge=1, le=4000)  # for a receiver's last seconds of IQ

    def budget(self, datagrams: bool = False) -> int:
        """Bytes a second. A link of datagrams is taken to be too thin, unless the site says."""
        if self.bytes_per_s is not None:
            return self.bytes_per_s
        return 0 if datagrams else _TIMING_BYTES_PER_S + _EVIDENCE_BYTES_PER_S * self.evidence
