// What Speak, Stop, Replay and Download do.

import { streamSpeech } from "./api.js";
import { hasVoice, recoverFrom, refresh } from "./connection.js";
import { $, element } from "./dom.js";
import { readOptions } from "./forms.js";
import { Player } from "./player.js";
import { state, update } from "./state.js";
import { MOST_KEPT_S, SAMPLE_RATE, Take } from "./take.js";

const TICK_MS = 50;
const FORMAT = { response_format: "pcm", sample_rate: SAMPLE_RATE, word_timestamps: true };

const tick = () => new Promise((resolve) => setTimeout(resolve, TICK_MS));

export async function speak() {
  const take = new Take($("text").value);
  if (!take.text.trim()) return say(new Error("The text is blank."));
  const player = new Player(take);
  play(player);
  try {
    await receive(player);
    take.end();
  } catch (failure) {
    if (player.signal.aborted) return;
    take.end(failure);
    recoverFrom(failure);
  }
}

export function stop() {
  closePlayer();
  update({ player: null, speechNote: "Stopped" });
}

export function replay() {
  play(new Player(state.take));
}

export function download() {
  const { take } = state;
  const href = URL.createObjectURL(take.wav());
  element("a", { href, download: take.failure ? "speech-incomplete.wav" : "speech.wav" }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

// Puts a note, or none, in place of the last speech's result. A speech that is playing goes on.
export function say(speechNote) {
  update({ speechNote, player: state.player?.isActive ? state.player : null });
}

async function play(player) {
  closePlayer();
  update({ player, speechNote: null });
  while (player.isActive) {
    player.schedule();
    update();
    await tick();
  }
  player.close();
  update();
}

function closePlayer() {
  state.player?.take.end(new Error("Cut short: this speech was stopped before all of it had arrived."));
  state.player?.close();
}

async function receive(player) {
  const { take, signal } = player;
  const { voice } = state;
  // The server would not refuse every voice that has gone: it takes OpenAI's names to mean its default.
  const catalog = await refresh();
  if (!hasVoice(catalog, voice)) throw new Error("Nothing was spoken. Choose a voice, and press Speak again.");
  const fields = { input: take.text, model: catalog.model, voice: voice || null, ...FORMAT, ...(await readOptions()) };
  const askedAt = performance.now();
  for await (const { words = [], audio, model } of streamSpeech(fields, signal)) {
    // A page that stops reading makes the server wait, which bounds the memory that a long text takes.
    while (player.isActive && player.bufferedS > MOST_KEPT_S) await tick();
    signal.throwIfAborted();
    if (model && model !== catalog.model) take.standIn = model;
    for (const word of words) take.words.push(word);
    if (!audio) continue;
    take.firstAudioMs ??= performance.now() - askedAt;
    player.add(decode(audio));
    if (state.take !== take) update({ take });
  }
}

function decode(base64) {
  const binary = atob(base64);
  return new Int16Array(new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at)).buffer);
}
