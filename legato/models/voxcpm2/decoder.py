"""VoxCPM2's code2wav.

Speech that continues a clip is decoded after the clip's last patches, whose audio is dropped. Each frame's
one token says whether it does, since only the talker knows how a request uses its voice.
"""

import torch

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.settings import StageSettings
from legato.models.latent.decoder import PatchDecoder, PatchSlot
from legato.models.latent.inputs import voice_rows
from legato.models.voxcpm2 import vae, with_graph_options
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.voice import LEAD_IN
from legato.nn.checkpoint import find_checkpoint, read_config
from legato.nn.device import place
from legato.nn.kernels.choice import choose_kernels
from legato.nn.packing import pack_linears


class VoxCpmDecoder(PatchDecoder):
    def open(self, request: DecodeRequest) -> PatchSlot:
        lead_in = voice_rows(request.voice, LEAD_IN, self.spec.latent_width)
        slot = super().open(request)
        # The lead-in runs at once, while the talker is still on its prompt.
        if request.first_frame == 0:
            slot.waiting = lead_in
            slot.skip = len(lead_in) * int(self.spec.samples_per_frame)
        return slot

    def _take(self, feed: Feed[PatchSlot]) -> None:
        slot = feed.slot
        if not slot.fed and len(feed.frames) and not feed.frames.tokens[0, 0]:
            slot.state.restart()
            slot.waiting, slot.skip = self._zeros(0), 0
        super()._take(feed)


def load(settings: StageSettings) -> VoxCpmDecoder:
    placement = place(settings)
    folder = find_checkpoint(settings.model, ["config.json", vae.FILES])
    decoder = vae.VaeDecoder(read_config(Config, folder / "config.json", "VoxCPM2"), vae.open_weights(folder))
    pack_linears(decoder.to(placement.device))
    choose_kernels(settings.kernels, placement.device, torch.float32, decoder)
    return VoxCpmDecoder(decoder, placement, with_graph_options(settings))
