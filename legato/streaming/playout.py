"""The listener's clock: the one definition of slack, underrun and continuity."""

CONTINUOUS_UNDERRUN_S = 0.1
"""A turn is continuous if its underrun is at most this, as in vLLM-Omni."""


class Playout:
    """A player that starts `startup_buffer_s` after the first audio and never pauses."""

    def __init__(self, startup_buffer_s: float = 0.0) -> None:
        self._startup_buffer_s = startup_buffer_s
        self._dry_at: float | None = None
        self._may_pause = False
        self.underrun_s = 0.0
        """The worst negative slack so far."""

    @property
    def started(self) -> bool:
        return self._dry_at is not None

    @property
    def continuous(self) -> bool:
        return self.underrun_s <= CONTINUOUS_UNDERRUN_S

    def slack(self, now: float) -> float:
        """Audio delivered less audio played. Zero before the start."""
        if self._dry_at is None:
            return 0.0
        return max(0.0, self._dry_at - now) if self._may_pause else self._dry_at - now

    def deliver(self, audio_s: float, now: float) -> None:
        if self._dry_at is None:
            self._dry_at = now + self._startup_buffer_s
        self.observe(now)
        self._dry_at = now + self.slack(now) + audio_s
        self._may_pause = False

    def paused(self, now: float) -> bool:
        """Whether the player has run dry while it waited for the client."""
        return self._may_pause and self.slack(now) <= 0

    def observe(self, now: float) -> None:
        """Count the wait up to now, as when a listener hangs up during a gap."""
        self.underrun_s = max(self.underrun_s, -self.slack(now))

    def allow_pause(self) -> None:
        """The wait for the next audio is the client's doing, so the player pauses if it runs dry."""
        self._may_pause = True

    def forbid_pause(self) -> None:
        """Count underruns again: the next text arrived in time."""
        self._may_pause = False
