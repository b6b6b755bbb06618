// Plays one take once, while it may still be arriving. Each piece starts where the last one ends.

import { SAMPLE_RATE } from "./take.js";

const LEAD_S = 0.03; // Web Audio clips a piece that is scheduled for the present moment.
const SCHEDULED_S = 10; // Scheduled audio takes twice the memory, but must outlast a background tab's slow timers.

export class Player {
  gaps = 0;

  // At the stream's own rate: the browser would resample each piece alone, and click at the seams.
  #context = new AudioContext({ sampleRate: SAMPLE_RATE });
  #closing = new AbortController();
  #queue;
  #scheduledSamples = 0;
  #endsAt = 0;

  constructor(take) {
    this.take = take;
    this.#queue = [...take.pieces];
  }

  // Aborts when the player is closed.
  get signal() {
    return this.#closing.signal;
  }

  get isActive() {
    return !this.signal.aborted && (this.take.isArriving || this.bufferedS > 0);
  }

  get playedS() {
    const unheardS = Math.max(0, this.#endsAt - this.#context.currentTime);
    return Math.max(0, this.#scheduledSamples / SAMPLE_RATE - unheardS);
  }

  get bufferedS() {
    return this.take.seconds - this.playedS;
  }

  add(piece) {
    this.take.add(piece);
    this.#queue.push(piece);
    this.schedule();
  }

  // Hands Web Audio the next few seconds. It must be called more often than they run out.
  schedule() {
    while (this.#queue.length && this.#endsAt - this.#context.currentTime < SCHEDULED_S) this.#start(this.#queue.shift());
  }

  close() {
    if (!this.signal.aborted) this.#context.close();
    this.#closing.abort();
  }

  #start(piece) {
    const { currentTime, destination } = this.#context;
    if (this.#endsAt <= currentTime) {
      if (this.#scheduledSamples) this.gaps += 1;
      this.#endsAt = Math.ceil((currentTime + LEAD_S) * SAMPLE_RATE) / SAMPLE_RATE;
    }
    const buffer = new AudioBuffer({ length: piece.length, sampleRate: SAMPLE_RATE });
    buffer.copyToChannel(new Float32Array(piece).map((sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(destination);
    source.start(this.#endsAt);
    this.#endsAt += buffer.duration;
    this.#scheduledSamples += piece.length;
  }
}
