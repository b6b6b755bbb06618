// Draws the page from its state. What the visitor has typed is left alone.

import { $, element, setChildren, setText } from "./dom.js";
import { drawMeters } from "./meters.js";
import { MOST_KEPT_S } from "./take.js";

const TOO_LONG = `Speech of over ${MOST_KEPT_S / 60} minutes is not kept for Replay or Download: “legato say” can save it.`;

export function render(state) {
  const focused = document.activeElement;
  drawControls(state);
  drawVoices(state);
  if (state.catalog) drawModel(state.catalog, state.model);
  drawMeters(state.player);
  drawNote($("status"), status(state), state.outage);
  drawNote($("voice-note"), state.voiceNote, state.outage);
  drawNote($("upload-note"), state.uploadNote, state.outage);
  // A control that has just been disabled or hidden would drop the keyboard's focus.
  if (focused?.closest(":disabled, [hidden]")) $(focused.closest("[data-refocus]")?.dataset.refocus)?.focus({ preventScroll: true });
}

function drawControls({ catalog, outage, player, take, isChangingVoices }) {
  $("unlock").hidden = !outage?.needsKey;
  $("stop").disabled = !player?.isActive;
  $("replay").disabled = $("download").disabled = !take?.pieces || Boolean(player?.take.isArriving);
  $("cloning").hidden = !catalog?.capabilities.can_clone;
  $("sharing").hidden = $("shared").disabled = !(catalog?.isAdmin && catalog.hasOwnVoices);
  $("upload-fields").disabled = $("delete").disabled = isChangingVoices;
}

function drawVoices({ catalog, voice }) {
  const voices = catalog?.voices ?? [];
  const label = ({ name, language, isShared }) => {
    const detail = language ?? (isShared && catalog.hasOwnVoices && "shared");
    return detail ? `${name} (${detail})` : name;
  };
  const options = [["Default", ""], ...voices.map((voice) => [label(voice), voice.name])];
  setChildren($("voice"), options, () => options.map((option) => new Option(...option)));
  const chosen = voices.find(({ name }) => name === voice);
  if ($("voice").value !== (chosen?.name ?? "")) $("voice").value = chosen?.name ?? "";
  $("delete").hidden = !chosen?.canDelete;
}

function drawModel({ models, model, weights, capabilities, voices }, chosen) {
  $("models").parentElement.hidden = models.length < 2;
  setChildren($("models"), models, () => models.map((name) => new Option(name)));
  const shown = models.includes(chosen) ? chosen : model;
  if ($("models").value !== shown) $("models").value = shown;
  if (setText($("model"), weights) && capabilities.needs_reference && !voices.length) $("cloning").open = true;
  $("instructions").parentElement.hidden = !capabilities.takes_instructions;
  setChildren($("extra-params"), capabilities, ({ extra_params, audio_params }) =>
    [...new Set([...extra_params, ...audio_params])].map((name) => {
      const label = element("label", { className: "wide" });
      label.append(name, element("input", { name, type: audio_params.includes(name) ? "file" : "text" }));
      return label;
    }),
  );
}

// The status line says how the latest speech is going, or else how the server is.
function status({ player, speechNote, outage, catalog }) {
  if (!player) return speechNote ?? outage ?? (catalog ? "Ready" : "Connecting");
  const { failure, seconds, pieces, standIn } = player.take;
  if (failure || speechNote) return failure ?? speechNote;
  if (player.isActive && !seconds) return "Waiting for audio";
  const stage = (player.isActive ? "Playing" : "Finished") + (standIn ? `, spoken by ${standIn}: the chosen model had no room` : "");
  return pieces ? stage : `${stage}. ${TOO_LONG}`;
}

function drawNote(target, note, outage) {
  const isError = note instanceof Error;
  const advice = outage ? " This page will say when it is ready." : " The server is ready now, so you can try again.";
  const text = isError ? note.message + (note.isServerAway ? advice : "") : (note ?? "");
  const isNewError = isError && !target.classList.contains("error");
  setText(target, text);
  target.classList.toggle("error", isError);
  if (isNewError) target.scrollIntoView({ block: "nearest" });
}
