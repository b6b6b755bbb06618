// One speech as it was received: its audio, its word times and how it ended.

export const SAMPLE_RATE = 48000;
export const MOST_KEPT_S = 600; // 58 MB of samples

const MOST_PEAKS = 2048;

export class Take {
  pieces = []; // Int16Arrays of PCM; null once there is more than MOST_KEPT_S.
  peaks = []; // The loudest sample, from 0 to 1, of each equal part of the audio.
  words = [];
  firstAudioMs = null;
  standIn = null; // The overflow model's name, if that spoke.
  isArriving = true;
  failure = null; // Why the audio is not the whole of the text.

  #samples = 0;
  #samplesPerPeak = SAMPLE_RATE / 50;

  constructor(text) {
    this.text = text;
    this.characters = [...text]; // word offsets count code points
  }

  get seconds() {
    return this.#samples / SAMPLE_RATE;
  }

  add(piece) {
    for (const sample of piece) {
      if (this.#samples === MOST_PEAKS * this.#samplesPerPeak) this.#halvePeaks();
      const at = Math.floor(this.#samples++ / this.#samplesPerPeak);
      this.peaks[at] = Math.max(this.peaks[at] ?? 0, Math.abs(sample) / 32768);
    }
    if (this.seconds > MOST_KEPT_S) this.pieces = null;
    this.pieces?.push(piece);
  }

  // Only the first ending counts.
  end(failure = null) {
    if (this.isArriving) this.failure = failure;
    this.isArriving = false;
  }

  wav() {
    const size = 2 * this.#samples;
    const u32 = (...values) => Uint32Array.from(values);
    const u16 = (...values) => Uint16Array.from(values);
    const format = [u32(16), u16(1, 1), u32(SAMPLE_RATE, 2 * SAMPLE_RATE), u16(2, 16)];
    const header = ["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size)];
    return new Blob([...header, ...this.pieces], { type: "audio/wav" });
  }

  #halvePeaks() {
    this.peaks = Array.from({ length: MOST_PEAKS / 2 }, (_, at) => Math.max(this.peaks[2 * at], this.peaks[2 * at + 1]));
    this.#samplesPerPeak *= 2;
  }
}
