// What the page's buttons do.

import { Api } from "./api.js";
import { $, clear, draw, show } from "./display.js";
import { Model } from "./model.js";
import { Player } from "./player.js";
import { Recording, SAMPLE_RATE } from "./recording.js";

const RETRY_MS = 1000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const api = new Api(() => $("key").value);
const model = new Model(api);
let connected = false;
let playing = null; // The AbortController of the speech or replay in progress.
let last = null; // The latest Recording that has any audio.
let retry = null;

async function connect() {
  clearTimeout(retry);
  await api.call("../health");
  await model.load();
  connected = true;
  $("unlock").hidden = true;
  show("Ready");
}

// Plays what `fill` gives the player.
async function play(recording, fill) {
  playing?.abort();
  const control = (playing = new AbortController());
  const player = new Player(SAMPLE_RATE);
  const meter = setInterval(() => control.signal.aborted || draw(player, recording), 50);
  $("stop").disabled = false;
  try {
    await fill(player, control.signal);
    while (player.bufferedS > 0) {
      await sleep(20);
      control.signal.throwIfAborted();
    }
    draw(player, recording);
    if (recording.capped) show("Cut short: the model reached its length limit, so part of the text is missing.", true);
    else show("Finished");
  } catch (error) {
    if (!control.signal.aborted) throw error;
    if (playing === control) show("Stopped");
  } finally {
    clearInterval(meter);
    player.close();
    if (playing === control) $("stop").disabled = true;
  }
}

function keep(recording) {
  last = recording;
  $("replay").disabled = $("download").disabled = !recording;
}

function speak() {
  const recording = new Recording($("text").value);
  keep(null);
  clear();
  return play(recording, async (player, signal) => {
    if (!connected) await connect();
    show("Waiting for audio");
    const format = { response_format: "pcm", sample_rate: SAMPLE_RATE, word_timestamps: true };
    const fields = { input: recording.text, ...format, ...(await model.fields()) };
    const askedAt = performance.now();
    for await (const event of api.speak(fields, signal)) {
      signal.throwIfAborted();
      recording.words.push(...(event.words ?? []));
      recording.capped ||= event.outcome === "capped";
      if (!event.audio) continue;
      if (!player.receivedS) {
        $("first-audio").textContent = `${Math.round(performance.now() - askedAt)} ms`;
        show("Playing");
        keep(recording);
      }
      recording.pieces.push(Uint8Array.from(atob(event.audio), (character) => character.charCodeAt(0)));
      player.add(recording.pieces.at(-1));
    }
  });
}

function replay() {
  return play(last, (player) => {
    show("Playing");
    for (const piece of last.pieces) player.add(piece);
  });
}

function download() {
  const href = URL.createObjectURL(last.wav());
  Object.assign(document.createElement("a"), { href, download: "speech.wav" }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

async function attempt(action) {
  try {
    await action();
  } catch (error) {
    const isAway = [0, 502, 503].includes(error.status);
    show(isAway ? `${error.message} This page will say when it is ready.` : error.message, true);
    if (isAway || error.status === 401) connected = false;
    if (error.status === 401) $("unlock").hidden = false;
    clearTimeout(retry);
    if (isAway) retry = setTimeout(attempt, RETRY_MS, connect);
  }
}

for (const [form, action] of Object.entries({ say: speak, upload: () => model.upload(), unlock: connect })) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(action);
  });
}
const buttons = { stop: () => playing.abort(), replay, download, delete: () => model.delete() };
for (const [button, action] of Object.entries(buttons)) $(button).addEventListener("click", () => attempt(action));
attempt(connect);
