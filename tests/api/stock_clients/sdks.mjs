// The vendors' JavaScript SDKs, with their retries off. Each function is the twin of one in sdks.py.
import { createRequire } from "node:module";

// As an ES module, Cartesia's SDK does not find the `ws` package, and Node 20 has no WebSocket of its own.
const require = createRequire(import.meta.url);
const { Cartesia } = require("@cartesia/cartesia-js");
const { ElevenLabsClient } = require("@elevenlabs/elevenlabs-js");

const cartesiaAt = (baseURL, apiKey) => new Cartesia({ baseURL, apiKey, maxRetries: 0 });
const elevenLabsAt = (baseUrl, apiKey) => new ElevenLabsClient({ baseUrl, apiKey, maxRetries: 0 });

export async function speak({ route, ...call }) {
  const [vendor, how] = route.split(" ");
  const audio = [];
  let text = "";
  for await (const piece of { cartesia, elevenlabs }[vendor](how, call)) {
    if (typeof piece === "string") text += piece;
    else audio.push(Buffer.from(piece));
  }
  return { audio: Buffer.concat(audio), rate: 24000, words: text.match(/\S+/g) ?? [] };
}

export async function manage_voices({ vendor, url, key, clip }) {
  const file = new File([Buffer.from(clip, "base64")], "clip.wav", { type: "audio/wav" });
  const { voices } = (vendor === "cartesia" ? cartesiaAt : elevenLabsAt)(url, key);
  const own = async () =>
    vendor === "cartesia"
      ? (await voices.list({ is_owner: true })).data.map((voice) => voice.id)
      : (await voices.search()).voices.filter((voice) => voice.category === "cloned").map((voice) => voice.voiceId);
  const made =
    vendor === "cartesia"
      ? (await voices.clone({ clip: file, name: "Ama", language: "en" })).id
      : (await voices.ivc.create({ name: "Ama", files: [file] })).voiceId;
  const before = await own();
  await voices.delete(made);
  return [made, before, await own()];
}

export async function cartesia_status({ url, key }) {
  return cartesiaAt(url, key).getStatus();
}

async function* cartesia(how, { url, key, voice, text }) {
  const { tts } = cartesiaAt(url, key);
  const options = {
    model_id: "sonic-3",
    voice: { mode: "id", id: voice ?? "6ccbfb76-1fc6-48f7-b71d-91ac6298247b" },
    output_format: { container: "raw", encoding: "pcm_s16le", sample_rate: 24000 },
  };
  if (how === "http") return yield await (await tts.generate({ transcript: text, ...options })).arrayBuffer();

  const socket = await tts.websocket();
  socket.on("error", () => {}); // `receive` throws it too
  try {
    const context = socket.context({ add_timestamps: true, ...options });
    for (const transcript of text.match(/\s?\S{1,4}/g)) await context.push({ transcript });
    await context.no_more_inputs();
    for await (const event of context.receive()) {
      if (event.type === "chunk") yield event.audio;
      if (event.type === "timestamps") yield `${event.word_timestamps.words.join(" ")} `;
    }
  } finally {
    socket.close();
  }
}

async function* elevenlabs(how, { url, key, voice, text }) {
  const { textToSpeech } = elevenLabsAt(url, key);
  const call = [voice ?? "JBFqnCBsd6RMkjVDRZzb", { text, modelId: "eleven_multilingual_v2", outputFormat: "pcm_24000" }];
  if (how === "http") return yield* await textToSpeech.stream(...call);
  for await (const chunk of await textToSpeech.streamWithTimestamps(...call)) {
    yield Buffer.from(chunk.audioBase64, "base64");
    yield* chunk.alignment?.characters ?? [];
  }
}
