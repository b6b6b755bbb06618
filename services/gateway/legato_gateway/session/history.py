"""What admission remembers of a session from one turn to the next."""

from dataclasses import dataclass

from legato.streaming.estimates import TalkingShare


@dataclass(eq=False)
class SessionHistory:
    """How a session has talked so far. It is also the session's key in the ledger."""

    lasting: bool
    """The client may speak again after its text has ended, as on a socket."""
    share: TalkingShare | None = None
    """How much of the time it has spoken. None until it is admitted."""
    overflowed: bool = False
    """It was admitted by the overflow model, and so stays with that."""
    runs_on: bool = True
    """In its last turn, more text came well after a flush. That is assumed until it has had a turn."""
    ended: bool = False
    """The text of its latest utterance has ended."""
    listens: bool = True
    """Its latest utterance is not an offline request."""

    @property
    def admitted(self) -> bool:
        """Whether a turn of it has had a grant. After that it is never refused for load."""
        return self.share is not None

    def expected_share(self, now: float, unplayed_s: float = 0.0) -> float:
        """The fraction of time that this session is expected to speak once its current text ends."""
        if not self.listens or (self.ended and not self.lasting):
            return 0.0
        return (self.share or TalkingShare(now)).at(now, unplayed_s)
