"""What a file's own `max_num_seqs` costs on a GPU."""

from legato.contract.settings import StageSettings


def explain_rows(settings: StageSettings, is_talker: bool) -> str:
    if settings.auto_max_num_seqs:
        return "rows in one step follow the device's memory and measured step times"
    effect = "rows in one step; further streams take turns"
    if settings.device == "cpu" or not is_talker:
        return effect
    return (
        f"{effect}. Every {settings.max_num_seqs} streams cost another pass over the weights, "
        "so `auto` serves more"
    )
