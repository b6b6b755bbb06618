// The status line, the meters, the waveform and the lit words. The server's text is never set as markup.

const BAR_PX = 3;

export const $ = (id) => document.getElementById(id);

export function show(message, isError = false) {
  $("status").textContent = message;
  $("status").classList.toggle("error", isError);
}

export function clear() {
  for (const meter of document.querySelectorAll("dd")) meter.textContent = "–";
  $("chart").width = 0;
  $("words").replaceChildren();
}

export function draw(player, recording) {
  if (!player.receivedS) return;
  $("buffer").textContent = `${player.bufferedS.toFixed(1)} s`;
  $("played").textContent = `${player.playedS.toFixed(1)} s`;
  $("gaps").textContent = player.gaps;
  drawWaveform(player);
  lightWords(recording, player.playedS, player.bufferedS > 0);
}

function drawWaveform(player) {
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

function lightWords({ text, words }, playedS, sounding) {
  const word = words.findLast(({ start_s }) => start_s <= playedS);
  const place = `${word?.text_start} ${sounding}`;
  if ($("words").hasChildNodes() && $("words").dataset.place === place) return;
  $("words").dataset.place = place;
  const characters = [...text]; // offsets count code points
  const end = word?.text_end ?? 0;
  const start = sounding ? (word?.text_start ?? 0) : end;
  const part = (tag, from, to) => Object.assign(document.createElement(tag), { textContent: characters.slice(from, to).join("") });
  const lit = part("mark", start, end);
  $("words").replaceChildren(part("span", 0, start), lit, characters.slice(end).join(""));
  $("words").scrollTop = lit.offsetTop - $("words").clientHeight / 2;
}
