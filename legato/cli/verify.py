"""`legato verify`: checks, with Whisper as the listener, that a checkpoint speaks."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from legato import Client, ConfigurationError, Options
from legato.cli import client_options as flags
from legato.cli import server_options
from legato.cli.tables import print_table
from legato.client.requests import options_message

if TYPE_CHECKING:
    from legato.verify.feature_scoring import FeatureScore
    from legato.verify.features import Feature
    from legato.verify.scoring import Score
    from legato.verify.speaking import Recording, Take


def verify(
    deploy: server_options.Deploy = None,
    model: server_options.Model = None,
    device: server_options.Device = None,
    voice: flags.VoiceName = None,
    ref_audio: flags.RefAudio = None,
    ref_text: flags.RefText = None,
    instructions: flags.Instructions = None,
    extra_params: flags.ExtraParams = None,
    compare_modes: Annotated[
        bool, typer.Option("--compare-modes", help="Speak with async_chunk on, and again with it off.")
    ] = False,
    features: Annotated[
        bool,
        typer.Option(help="Also try each of the model's own features: tags, dialogue, Chinese and so on."),
    ] = True,
    sentences: Annotated[int, typer.Option(min=1, max=16, help="How many test sentences to speak.")] = 8,
    seed: Annotated[int, typer.Option(help="The seed of every request.")] = 0,
    max_wer: Annotated[float, typer.Option(min=0, help="The highest word error rate that passes.")] = 0.1,
    whisper: Annotated[str, typer.Option(help="A hub id or a folder.")] = "openai/whisper-base",
    save_audio: Annotated[Path | None, typer.Option(help="Keep the recordings in this folder.")] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Check that a checkpoint speaks: report word error rate, first audio and real-time factor."""
    from legato.deploy import load_plan
    from legato.verify.features import FEATURES

    options = Options(
        voice=voice,
        references=flags.references(ref_audio, ref_text),
        instructions=instructions,
        extra_params=flags.json_object(extra_params, "--extra-params"),
        seed=seed,
        first_audio_budget_s=60.0,  # a slow device is to be measured, not to refuse
    )
    options_message(options)
    plan = load_plan(deploy, model=model, device=device)
    for mode in (True, False) if compare_modes else ():
        if load_plan(deploy, model=model, device=device, async_chunk=mode).chunks.streaming != mode:
            raise ConfigurationError("this deploy file runs in one mode only, so there is nothing to compare")
    try:
        from legato.verify.feature_scoring import score_feature
        from legato.verify.scoring import Scorer, find_faults
        from legato.verify.whisper import Transcriber
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"`legato verify` needs the Python package '{error.name}': install Legato with its `verify` extra"
        ) from error
    if save_audio:
        _save(save_audio, {})
    transcriber = Transcriber(whisper)

    wanted = FEATURES.get(plan.pipeline, ()) if features else ()
    recordings, tried = _record(deploy, model, device, options, sentences, compare_modes, wanted)
    if save_audio:
        takes = {f"{one.name}-{n:02}": take for one in recordings for n, take in enumerate(one.takes, 1)}
        _save(save_audio, takes | {one.name: take for one, take in tried if not isinstance(take, str)})
    _note(f"Listening with {whisper}")
    scores = list(map(Scorer(transcriber).score, recordings))
    feature_scores = [score_feature(transcriber, feature, take, max_wer) for feature, take in tried]
    faults = find_faults(scores, max_wer) + [
        f"{one.name}: {one.fault}" for one in feature_scores if one.fault
    ]
    if as_json:
        report = {"pipeline": plan.pipeline, "model": plan.model, "passed": not faults, "faults": faults}
        typer.echo(
            json.dumps(
                report | {"passes": scores, "features": feature_scores}, indent=2, default=dataclasses.asdict
            )
        )
    else:
        _print_features(feature_scores)
        _print(scores, faults)
    raise typer.Exit(1 if faults else 0)


def _record(
    deploy: str | None,
    model: str | None,
    device: str | None,
    options: Options,
    count: int,
    both_modes: bool,
    features: Sequence["Feature"],
) -> tuple[list["Recording"], list[tuple["Feature", "Take | str"]]]:
    from legato.process.supervisor import private_server
    from legato.verify.speaking import SENTENCES, piper_references, record, try_feature, warm_up

    texts, clips = SENTENCES[:count], list(options.get("references") or ())
    _note("Starting the model")
    with (
        private_server(deploy, model, device, async_chunk=True if both_modes else None) as server,
        Client(server.grpc_address) as client,
    ):
        lacks_voice = client.info().needs_reference and not (clips or options.get("voice"))
        transcribed = [clip for clip in clips if clip.transcript]
        if lacks_voice or len(transcribed) < max(
            (one.clips + one.emotion_clip for one in features), default=0
        ):
            _note("This model needs a voice to clone: making a clip with Piper (or give --ref-audio)")
            transcribed += piper_references()
        if lacks_voice:
            options = options | Options(references=transcribed[:1])
        _note(f"Speaking {count} sentences alone, then batched")
        warm_up(client, options)
        recordings = [
            record(client, "alone", texts, options),
            record(client, "batched", texts, options, count),
        ]
        if features:
            _note(f"Trying {len(features)} features")
        common = Options(seed=options["seed"], first_audio_budget_s=options["first_audio_budget_s"])
        tried = [(feature, try_feature(client, feature, transcribed, common)) for feature in features]
    if both_modes:
        _note("Starting the model again, without async_chunk")
        with (
            private_server(deploy, model, device, async_chunk=False) as server,
            Client(server.grpc_address) as client,
        ):
            warm_up(client, options)
            recordings.append(record(client, "whole", texts, options))
    return recordings, tried


def _note(message: str) -> None:
    typer.echo(message, err=True)


def _save(folder: Path, takes: Mapping[str, "Take"]) -> None:
    from legato.verify.speaking import as_wav

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, take in takes.items():
            (folder / f"{name}.wav").write_bytes(as_wav(take))
    except OSError as error:
        raise ConfigurationError(f"cannot write to {folder}: {error.strerror}") from error


def _print_features(scores: Sequence["FeatureScore"]) -> None:
    if not scores:
        return
    print_table(
        ["Feature", "Error rate", "Listen for", "Heard"],
        [
            (
                score.name,
                "" if score.error_rate is None else f"{score.error_rate:.0%}",
                score.listen_for,
                f"(not checked: {score.skipped})" if score.skipped else score.heard,
            )
            for score in scores
        ],
    )
    typer.echo()


def _print(scores: Sequence["Score"], faults: Sequence[str]) -> None:
    misheard = dict.fromkeys(
        (s.text, s.heard) for score in scores for s in score.sentences if s.word_error_rate
    )
    if misheard:
        print_table(["Said", "Heard"], misheard)
        typer.echo()
    print_table(
        ["Pass", "Word error rate", "First audio", "Real-time factor", "Same as alone"],
        [
            (
                score.name,
                f"{score.word_error_rate:.1%}",
                f"{score.first_audio_s * 1000:,.0f} ms",
                f"{score.real_time_factor:.3f}",
                "" if score is scores[0] else f"{score.same_audio} of {len(score.sentences)}",
            )
            for score in scores
        ],
    )
    typer.echo("\n" + ("\n".join(f"FAILED {fault}" for fault in faults) or "PASSED"))
