// Draws a player's figures, its waveform and its lit word. With no player, or no audio yet, they are blank.

import { $, element, setChildren, setText } from "./dom.js";

const BAR_PX = 3;

export function drawMeters(player) {
  if (!player?.take.seconds) return clear();
  setText($("first-audio"), `${Math.round(player.take.firstAudioMs)} ms`);
  setText($("buffer"), `${player.bufferedS.toFixed(1)} s`);
  setText($("played"), `${player.playedS.toFixed(1)} s`);
  setText($("gaps"), `${player.gaps}`);
  drawWaveform(player.take.peaks, player.playedS / player.take.seconds);
  lightWord(player);
}

function clear() {
  for (const meter of document.querySelectorAll("dd")) setText(meter, "–");
  $("chart").width = 0;
  setChildren($("words"), null, () => []);
}

function drawWaveform(peaks, fractionPlayed) {
  const canvas = $("chart");
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = getComputedStyle(canvas).color;
  const bars = Math.min(peaks.length, Math.floor(width / BAR_PX));
  const peakAt = (bar) => Math.floor((bar * peaks.length) / bars);
  for (let bar = 0; bar < bars; bar++) {
    const size = Math.max(1, height * Math.max(...peaks.slice(peakAt(bar), peakAt(bar + 1))) ** 0.7);
    pen.globalAlpha = bar / bars < fractionPlayed ? 1 : 0.3;
    pen.fillRect(bar * BAR_PX, (height - size) / 2, BAR_PX - 1, size);
  }
}

function lightWord({ take: { characters, words }, playedS, bufferedS }) {
  const word = words.findLast(({ start_s, end_s }) => start_s <= playedS && start_s < end_s); // unspoken ones take no time
  const end = word?.text_end ?? 0;
  const start = bufferedS > 0 ? (word?.text_start ?? 0) : end;
  const part = (tag, from, to) => element(tag, { textContent: characters.slice(from, to).join("") });
  const build = () => [part("span", 0, start), part("mark", start, end), characters.slice(end).join("")];
  if (setChildren($("words"), [start, end], build)) {
    $("words").scrollTop = $("words").querySelector("mark").offsetTop - $("words").clientHeight / 2;
  }
}
