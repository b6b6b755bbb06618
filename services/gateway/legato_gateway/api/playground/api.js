// Calls to the server, with its errors put in a visitor's terms.

import { $ } from "./dom.js";

const NO_ANSWER = 0;
const LABELS = new Map(Object.entries({
  input: "Text", speed: "Speed", voice: "Voice", language: "Language", instructions: "Instructions",
  name: "Name", ref_audio: "Recording", audio_sample: "Recording", ref_text: "What the recording says",
  shared: "Share with every key",
}));

export class Failure extends Error {
  // `field` is the one that the server blames.
  constructor(message, status, field) {
    super(message);
    this.status = status;
    this.isServerAway = [NO_ANSWER, 502, 503, 504].includes(status);
    this.needsKey = status === 401;
    this.isReplaceable = status === 409 && field === "name";
  }
}

// What the server offers this key: its models, and of the chosen one, the voices that can speak and what may be done with them.
export async function fetchCatalog(chosen) {
  const [cards] = await Promise.all([json("v1/models"), json("health")]);
  const models = [...new Set(cards.data.filter((card) => card.capabilities).map((card) => card.name))];
  const { name: model, root, capabilities } = cards.data.find(({ name }) => name === (models.includes(chosen) ? chosen : models[0]));
  const listing = await json(`v1/audio/voices?model=${encodeURIComponent(model)}`);
  const stored = new Map(listing.uploaded_voices.map((voice) => [voice.name, voice]));
  const languages = new Map(Object.entries(listing.languages));
  const describe = (name) => {
    const upload = capabilities.can_clone && stored.get(name);
    const isShared = Boolean(upload?.shared);
    return { name, language: languages.get(name), isShared, canDelete: Boolean(upload) && (listing.admin || !isShared) };
  };
  const canSpeak = (name) => capabilities.can_clone || languages.has(name) || !stored.has(name);
  const voices = listing.voices.filter(canSpeak).map(describe);
  // Only a named key has voices of its own. Without one, every voice is shared.
  return { models, model, weights: root, capabilities, voices, hasOwnVoices: Boolean(listing.key), isAdmin: listing.admin };
}

export async function addVoice(form) {
  return (await json("v1/audio/voices", { method: "POST", body: form })).voice;
}

export function deleteVoice(name) {
  return json(`v1/audio/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
}

// Yields the events of one speech, and throws unless all of its text was spoken.
export async function* streamSpeech(fields, signal) {
  const body = JSON.stringify({ ...fields, stream_format: "sse" });
  const response = await call("v1/audio/speech", { method: "POST", body, signal });
  yield { model: response.headers.get("X-Legato-Model") };
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const piece = await reader.read().catch(() => ({ done: true }));
    if (piece.done) throw new Failure("The connection to the server broke before the speech was finished.", NO_ANSWER);
    const lines = (unread + piece.value).split("\n");
    unread = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.outcome === "capped") throw new Failure("Cut short: the model reached its length limit, so part of the text is missing.");
      if (event.error) throw new Failure(`The speech broke off: ${event.error.message}.`, event.error.code);
      if (event.type === "speech.audio.done") return;
      yield event;
    }
  }
}

async function json(path, options) {
  return (await call(path, options)).json().catch(unreachable);
}

async function call(path, options) {
  const key = $("key").value.trim();
  if (/[^ -~]/.test(key)) throw new Failure("That key has a character that no key has. Paste it again.", 401);
  // Behind a proxy that rewrites Host, the first header is the only sign that this page is the server's own.
  const headers = { "X-Legato-Playground": "1", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  const error = await response.json().then((body) => body.error, () => null); // a proxy's page is not JSON
  throw new Failure(explain(response, error, key), response.status, error?.param);
}

function unreachable() {
  throw new Failure("The server cannot be reached. It may have stopped, or the network may be down.", NO_ANSWER);
}

function explain({ status, headers }, error, key) {
  if (status === 401) return key ? "The server does not accept that key." : "This server needs an API key.";
  if (status === 429) return `The server is too busy to speak without gaps. Try again in ${headers.get("Retry-After") ?? 1} s.`;
  if (status === 503) return "The server is not ready to speak: it is starting, or stopping.";
  if (status === 413) return "That is more than the server takes at once.";
  if (!error?.message) return `The server, or a proxy before it, failed with status ${status}.`;
  const message = error.message.replace(/`(\w+)`/g, (_, name) => `“${LABELS.get(name) ?? name}”`);
  return `${message[0].toUpperCase()}${message.slice(1)}.`;
}
