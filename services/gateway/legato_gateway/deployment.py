"""One of the gateway's models, with its plan, its replicas, its admission and its voices."""

from dataclasses import replace

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan, VoiceModel
from legato.errors import UnavailableError
from legato.models.registry import find_pipeline
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.models import MAIN, ModelInfo, ModelSetup
from legato_gateway.fleet.pool import Pool
from legato_gateway.options import check_options, stated_language
from legato_gateway.request import SpeechOptions
from legato_gateway.session.admission import RETRY_AFTER_S, Admission
from legato_gateway.session.target import Target
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.naming import VoiceNames
from legato_gateway.voices.resolver import Voices


class Deployment:
    """One pipeline behind the gateway. The deploy file's first model is one like any other."""

    def __init__(self, plan: Plan, fleet: Fleet, library: VoiceLibrary) -> None:
        self.name, self.fleet = plan.name, fleet
        self.plan = self._wanted = plan
        """What is in force: the deploy file, but for changes that wait for a voice to load."""
        self.admission = Admission(plan, fleet)
        self.voices = Voices(plan, fleet, library)
        self._library = library
        self._setups: dict[str, ModelSetup] = {}
        """Of the further voices, by name: those of `plan`, and those of the latest file."""
        self._wanted_setups: dict[str, ModelSetup] = {}
        clones = find_pipeline(plan.pipeline).list_voices is None
        self._until_loaded = Capabilities(0, max_speaker_clips=int(clones))
        fleet.on_tick = self._settle
        self._publish_metrics()

    @property
    def capabilities(self) -> Capabilities:
        """Until the model has loaded, this says only whether it can clone."""
        return self.fleet.model.capabilities if self.fleet.model else self._until_loaded

    @property
    def names(self) -> VoiceNames:
        return VoiceNames(self.plan, self.capabilities, self._library)

    @property
    def pending_voices(self) -> dict[str, ModelSetup]:
        """The voices of the latest file that have never loaded, or that a restarted stage still lacks."""
        is_up = self.fleet.unready_reason is None
        return {
            name: setup
            for name, setup in self._wanted_setups.items()
            if not setup.info or (is_up and self.fleet.why_unready(setup.id))
        }

    def built_in_voices(self) -> list[str]:
        """Those that have loaded."""
        return [*self.capabilities.voices, *(name for name, setup in self._setups.items() if setup.info)]

    def model_of(self, voice: str) -> ModelInfo:
        """The model as it speaks this voice: a built-in one may have its own language and sample rate."""
        setup = self._setups.get(voice) or self.fleet.models.setups[MAIN]
        if (model := setup.info) is None:
            reason = self.fleet.why_unready(setup.id) or "the server is starting"
            raise UnavailableError(reason, retry_after_s=RETRY_AFTER_S)
        return replace(model, capabilities=model.capabilities.for_voice(voice))

    def target(self, options: SpeechOptions) -> Target:
        """Raises if the model has not loaded, or if it cannot do what the options ask."""
        voice = None if options.has_own_voice else self.names.identify(options.caller.identity, options.voice)
        model = self.model_of(voice.name if voice else "")
        check_options(options, model.capabilities, self.plan)
        language = stated_language(options.language, model.capabilities)
        options = replace(options, model=self.name, language=language)
        return Target(self.plan, model, options, self.admission, self.voices)

    def adopt(self, plan: Plan) -> None:
        """Take a deploy file at once, but for its new voices: each takes effect when it has loaded."""
        self._wanted, self._wanted_setups = plan, self._hold(plan.voices, self._wanted_setups)
        for setup in self._wanted_setups.values():
            setup.error = None  # which has it tried again now
        self._settle(anew=True)

    def _settle(self, *, anew: bool = False) -> None:
        old, plan = self.plan, self._wanted
        if old is plan and not anew:
            return
        if loading := {name for name, setup in self._wanted_setups.items() if not setup.info}:
            loaded = {name: old.voices[name] for name, setup in self._setups.items() if setup.info}
            # A voice that is being replaced goes on with its old model.
            plan = replace(
                plan, voices=plan.voices | {name: loaded[name] for name in loading & loaded.keys()}
            )
            # So do the default and the aliases, if they would lead to a voice that cannot speak yet.
            if _leads_to(plan, loading - loaded.keys()) and not _leads_to(
                old, old.voices.keys() - loaded.keys()
            ):
                naming = {"default_voice": old.default_voice, "voice_aliases": old.voice_aliases}
                plan = replace(plan, voices=loaded | plan.voices, **naming)  # type: ignore[arg-type]
        self._setups = self._hold(plan.voices, self._setups)
        self.plan = self.admission.plan = self.voices.plan = plan

    def _hold(
        self, voices: dict[str, VoiceModel], in_place_of: dict[str, ModelSetup]
    ) -> dict[str, ModelSetup]:
        held = {name: self.fleet.models.add(voice) for name, voice in voices.items()}
        for setup in in_place_of.values():
            self.fleet.models.release(setup.id)
        return held

    def _publish_metrics(self) -> None:
        def publish(pool: Pool) -> None:
            def load() -> float:
                loads = [replica.status.load for replica in pool.candidates()]
                return sum(loads) / max(1, len(loads))

            metrics.MODEL_REPLICAS.labels(self.name, pool.stage).set_function(lambda: len(pool.candidates()))
            metrics.MODEL_LOAD.labels(self.name, pool.stage).set_function(load)

        metrics.add_model(self.name)
        metrics.PENDING_VOICES.labels(self.name).set_function(lambda: len(self.pending_voices))
        for pool in self.fleet.pools:
            publish(pool)


def _leads_to(plan: Plan, voices: set[str]) -> bool:
    named = {name.casefold() for name in (plan.default_voice, *plan.voice_aliases.values())}
    return any(voice.casefold() in named for voice in voices)
