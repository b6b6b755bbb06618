// LiveKit's Node plugins, with their retries off. Each function is the twin of one in livekit_agent.py.
import { setTimeout as sleep } from "node:timers/promises";

import { DEFAULT_API_CONNECT_OPTIONS, initializeLogger, llm, voice as agents } from "@livekit/agents";
import * as cartesia from "@livekit/agents-plugin-cartesia";
import * as deepgram from "@livekit/agents-plugin-deepgram";
import * as elevenlabs from "@livekit/agents-plugin-elevenlabs";

// A room would put this in front of its audio track. The package does not export it.
const { TranscriptionSynchronizer } = await import(
  new URL("voice/transcription/synchronizer.js", import.meta.resolve("@livekit/agents"))
);
initializeLogger({ pretty: false, level: "silent" });

function plugin({ route, url, key: apiKey, voice }) {
  const named = (option) => (voice ? { [option]: voice } : {});
  if (route === "cartesia") return new cartesia.TTS({ baseUrl: url, apiKey, ...named("voice") });
  if (route === "deepgram") return new deepgram.TTS({ baseUrl: url, apiKey, ...named("model") });
  return new elevenlabs.TTS({ baseURL: `${url}/v1`, apiKey, ...named("voiceId") });
}

const bytesOf = ({ data }) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

export async function speak(call) {
  const tts = plugin(call);
  const failure = new Promise((_, reject) => tts.on("error", ({ error }) => reject(error)));
  const stream = tts.stream({ connOptions: { ...DEFAULT_API_CONNECT_OPTIONS, maxRetry: 0 } });
  const listen = async () => {
    const audio = [];
    for await (const event of stream) if (event.frame) audio.push(bytesOf(event.frame));
    return { audio: Buffer.concat(audio), rate: tts.sampleRate };
  };
  stream.pushText(call.text);
  stream.endInput();
  try {
    return await Promise.race([failure, listen()]);
  } finally {
    stream.close();
    await tts.close();
  }
}

// Stands in for a room's audio track.
class Speaker extends agents.AudioOutput {
  turns = [];
  #audio = [];
  #startedAt;
  #ending;

  async captureFrame(frame) {
    await super.captureFrame(frame);
    if (!this.#audio.length) this.onPlaybackStarted((this.#startedAt = Date.now()));
    this.#audio.push(bytesOf(frame));
  }

  flush() {
    super.flush();
    const endsAt = this.#startedAt + (500 * Buffer.concat(this.#audio).length) / this.sampleRate;
    if (this.#audio.length) this.#ending ??= setTimeout(() => this.#finish(false), endsAt - Date.now());
  }

  clearBuffer() {
    if (this.#audio.length) this.#finish(true);
  }

  #finish(interrupted) {
    clearTimeout(this.#ending);
    const samples = Math.round(((Date.now() - this.#startedAt) * this.sampleRate) / 1000);
    const played = Buffer.concat(this.#audio).subarray(0, 2 * samples);
    this.turns.push(played);
    [this.#audio, this.#ending] = [[], undefined];
    this.onPlaybackFinished({ playbackPosition: played.length / 2 / this.sampleRate, interrupted });
  }
}

async function* tokens(text) {
  for (const token of text.match(/\s?\S{1,4}/g)) yield await sleep(10, token);
}

// `say` keeps its whole text in the history, however much was heard, so the replies come as a language model's.
class Scripted extends agents.Agent {
  replies = [];
  llmNode = async () => ReadableStream.from(tokens(this.replies.shift()));
}

class UnusedModel extends llm.LLM {
  label = () => "unused";
}

export async function interrupt(call) {
  const tts = plugin(call);
  const session = new agents.AgentSession({
    tts,
    llm: new UnusedModel(),
    useTtsAlignedTranscript: true,
    // The defaults of these two would listen to a user, with LiveKit's own models.
    vad: null,
    turnHandling: { turnDetection: "manual", interruption: { mode: "vad" } },
  });
  const speaker = new Speaker(tts.sampleRate);
  const started = new Promise((resolve) => speaker.once(Speaker.EVENT_PLAYBACK_STARTED, resolve));
  const ignore = () => {};
  const captions = { captureText: ignore, flush: ignore, onAttached: ignore, onDetached: ignore };
  const synchronizer = new TranscriptionSynchronizer(speaker, captions);
  session.output.audio = synchronizer.audioOutput;
  session.output.transcription = synchronizer.textOutput;
  const agent = new Scripted({ instructions: "" });
  agent.replies.push(call.text, "Yes, go on.");
  await session.start({ agent, record: false });

  const reply = session.generateReply();
  await started;
  await sleep(1000 * call.after_s);
  await reply.interrupt().waitForPlayout();
  await session.generateReply().waitForPlayout();
  const history = session.history.items.filter((item) => item.role === "assistant").map((item) => item.textContent);
  await session.close();
  await tts.close();
  return { audio: speaker.turns[0], rate: tts.sampleRate, history };
}
