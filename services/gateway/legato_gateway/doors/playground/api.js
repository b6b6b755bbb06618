// Calls to the server, with its errors put in a visitor's terms.

const LABELS = {
  input: "Text", speed: "Speed", voice: "Voice", language: "Language", instructions: "Instructions",
  name: "Name", ref_audio: "Recording", audio_sample: "Recording", ref_text: "What the recording says",
};

export class Failure extends Error {
  // `status` is 0 if no answer came.
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export class Api {
  #key;

  constructor(key) {
    this.#key = key;
  }

  async call(path, options = {}) {
    const key = this.#key().trim();
    if (/[^ -~]/.test(key)) throw new Failure("That key has a character that no key has. Paste it again.", 401);
    // Behind a proxy that rewrites Host, the first header is the only sign that this page is the server's own.
    const headers = { "X-Legato-Playground": "1", ...(key && { Authorization: `Bearer ${key}` }) };
    let response;
    try {
      response = await fetch(`v1/${path}`, { ...options, headers });
    } catch {
      throw new Failure("The server cannot be reached. It may have stopped, or the network may be down.");
    }
    if (response.ok) return response;
    const error = await response.json().then((body) => body.error, () => null); // a proxy's page is not JSON
    throw new Failure(explain(response, error, key), response.status);
  }

  async json(path, options) {
    return (await this.call(path, options)).json();
  }

  // Yields the events of one speech, through `speech.audio.done`.
  async *speak(fields, signal) {
    const body = JSON.stringify({ ...fields, stream_format: "sse" });
    const response = await this.call("audio/speech", { method: "POST", body, signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unread = "";
    for (;;) {
      const piece = await reader.read().catch(() => ({ done: true }));
      if (piece.done) throw new Failure("The connection to the server broke before the speech was finished.");
      const lines = (unread + piece.value).split("\n");
      unread = lines.pop();
      for (const line of lines.filter((line) => line.startsWith("data: "))) {
        const event = JSON.parse(line.slice("data: ".length));
        if (event.error) throw new Failure(`The speech broke off: ${event.error.message}.`, event.error.code);
        yield event;
        if (event.type === "speech.audio.done") return;
      }
    }
  }
}

function explain({ status, headers }, error, key) {
  if (status === 401) return key ? "The server does not accept that key." : "This server needs an API key.";
  if (status === 429) return `The server is too busy to speak without gaps. Try again in ${headers.get("Retry-After") ?? 1} s.`;
  if (status === 503) return "The server is not ready to speak: it is starting, or stopping.";
  if (status === 413) return "That is more than the server takes at once.";
  if (!error?.message) return `The server, or a proxy before it, failed with status ${status}.`;
  const message = error.message.replace(/`(\w+)`/g, (_, name) => `“${LABELS[name] ?? name}”`);
  return `${message[0].toUpperCase()}${message.slice(1)}.`;
}
