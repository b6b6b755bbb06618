// Plays 16-bit PCM as it arrives, each piece scheduled to start where the last one ends.

const LEAD_S = 0.03; // Web Audio clips a piece that is scheduled for the present moment.
const PEAK_S = 0.02;

export class Player {
  gaps = 0;
  receivedS = 0;
  peaks = []; // The loudest sample of every PEAK_S seconds.

  #context;
  #endsAt = 0;
  #samples = 0;
  #halfSample = new Uint8Array();

  constructor(sampleRate) {
    // At the stream's own rate: the browser would resample each piece alone, and click at the seams.
    this.#context = new AudioContext({ sampleRate });
  }

  get bufferedS() {
    return Math.min(this.receivedS, Math.max(0, this.#endsAt - this.#context.currentTime));
  }

  get playedS() {
    return this.receivedS - this.bufferedS;
  }

  add(bytes) {
    const samples = this.#decode(bytes);
    if (!samples.length) return;
    const { sampleRate, currentTime, destination } = this.#context;
    if (this.#endsAt <= currentTime) {
      if (this.#samples) this.gaps += 1;
      this.#endsAt = Math.ceil((currentTime + LEAD_S) * sampleRate) / sampleRate;
    }
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(destination);
    source.start(this.#endsAt);
    this.#endsAt += buffer.duration;

    for (const sample of samples) {
      const at = Math.floor(this.#samples++ / (PEAK_S * sampleRate));
      this.peaks[at] = Math.max(this.peaks[at] ?? 0, Math.abs(sample));
    }
    this.receivedS = this.#samples / sampleRate;
  }

  close() {
    this.#context.close();
  }

  // The network may cut a sample in two.
  #decode(bytes) {
    const joined = new Uint8Array(this.#halfSample.length + bytes.length);
    joined.set(this.#halfSample);
    joined.set(bytes, this.#halfSample.length);
    const count = joined.length >> 1;
    this.#halfSample = joined.slice(2 * count);
    return Float32Array.from(new Int16Array(joined.buffer, 0, count), (sample) => sample / 32768);
  }
}
