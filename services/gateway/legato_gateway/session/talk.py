"""What admission remembers of a client from one turn to the next."""

from dataclasses import dataclass

from legato.streaming.estimates import TalkingShare


@dataclass(eq=False)
class Talk:
    lasting: bool
    """The client may speak again after its text has ended, as on a socket."""
    share: TalkingShare | None = None
    """None until its first turn has been admitted. After that it is never refused."""
    overflowed: bool = False
    """It was admitted by the overflow model, and so stays with that."""
    runs_on: bool = True
    """In its last turn, more text came well after a flush. That is assumed until it has had a turn."""
    ended: bool = False
    listens: bool = True
    model_id: str = ""
    """These three are those of its latest request."""

    def expected_share(self, now: float, unplayed_s: float = 0.0) -> float:
        """Of the time after its present text, if it is admitted."""
        if not self.listens or (self.ended and not self.lasting):
            return 0.0
        return (self.share or TalkingShare(now)).at(now, unplayed_s)
