// The page's forms and meters. Whatever comes from the server is set as text, never as markup.

import { Player } from "./player.js";

const SAMPLE_RATE = 48000;
const BAR_PX = 3;
const $ = (id) => document.getElementById(id);

let speaking = null; // The AbortController of the speech in progress.

function show(message, isError = false) {
  $("status").textContent = message;
  $("status").classList.toggle("error", isError);
}

async function call(path, options = {}) {
  const headers = $("key").value ? { Authorization: `Bearer ${$("key").value}` } : {};
  const response = await fetch(`v1/${path}`, { ...options, headers });
  $("unlock").hidden = response.status !== 401;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function loadVoices(selected = "") {
  const { voices } = await (await call("audio/voices")).json();
  $("voice").replaceChildren(new Option("Default", ""), ...voices.map((name) => new Option(name, name)));
  $("voice").value = selected;
  $("model").textContent = (await (await call("models")).json()).data[0].id;
  show("Ready");
}

function draw(player) {
  $("buffer").textContent = `${player.bufferedS.toFixed(1)} s`;
  $("played").textContent = `${player.playedS.toFixed(1)} s`;
  $("gaps").textContent = player.gaps;

  const canvas = $("chart");
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = getComputedStyle(canvas).color;
  const bars = Math.min(player.peaks.length, Math.floor(width / BAR_PX));
  const peakAt = (bar) => Math.floor((bar * player.peaks.length) / bars);
  for (let bar = 0; bar < bars; bar++) {
    const size = Math.max(1, height * Math.max(...player.peaks.slice(peakAt(bar), peakAt(bar + 1))) ** 0.7);
    pen.globalAlpha = bar / bars < player.playedS / player.receivedS ? 1 : 0.3;
    pen.fillRect(bar * BAR_PX, (height - size) / 2, BAR_PX - 1, size);
  }
}

async function receive(player, signal) {
  const body = JSON.stringify({
    input: $("text").value,
    voice: $("voice").value,
    speed: $("speed").valueAsNumber,
    response_format: "pcm",
    sample_rate: SAMPLE_RATE,
  });
  const askedAt = performance.now();
  const reader = (await call("audio/speech", { method: "POST", body, signal })).body.getReader();
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    if (!player.receivedS) {
      $("first-audio").textContent = `${Math.round(performance.now() - askedAt)} ms`;
      show("Playing");
    }
    player.add(piece.value);
  }
}

async function speak() {
  speaking?.abort();
  const control = (speaking = new AbortController());
  const player = new Player(SAMPLE_RATE);
  const meter = setInterval(draw, 50, player);
  $("first-audio").textContent = "–";
  $("stop").disabled = false;
  show("Waiting for audio");
  try {
    await receive(player, control.signal);
    while (player.bufferedS > 0) {
      await new Promise((resolve) => setTimeout(resolve, 20));
      control.signal.throwIfAborted();
    }
    draw(player);
    show("Finished");
  } catch (error) {
    if (!control.signal.aborted) throw error;
    if (speaking === control) show("Stopped");
  } finally {
    clearInterval(meter);
    player.close();
    if (speaking === control) $("stop").disabled = true;
  }
}

async function upload() {
  show("Uploading");
  const { voice } = await (await call("audio/voices", { method: "POST", body: new FormData($("upload")) })).json();
  $("upload").reset();
  await loadVoices(voice.name);
  show(`Added ${voice.name}`);
}

const attempt = (action) => action().catch((error) => show(error.message, true));

for (const [form, action] of Object.entries({ say: speak, upload, unlock: loadVoices })) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(action);
  });
}
$("stop").addEventListener("click", () => speaking.abort());
attempt(loadVoices);
