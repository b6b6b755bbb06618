"""How long each pass takes for one row on an H100, as `python -m benchmarks.cost` models it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    ms: dict[str, float]
    first_frames: int
    """The talker's steps that the first audio needs."""
    token: int
    """What the talker says in every frame."""


PROFILES = {
    "cosyvoice3": Profile({"prefill": 1.12, "talker": 1.06, "flow": 7.94, "hift": 1.43}, 18, token=100),
    # The VAE takes a fixed time and a time for each patch. The token says that the speech continues a clip.
    "voxcpm2": Profile({"prefill": 2.33, "talker": 7.15, "vae": 0.345, "vae patch": 0.062}, 1, token=1),
}
