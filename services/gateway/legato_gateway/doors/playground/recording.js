// One speech, kept so that it can be played again or saved.

export const SAMPLE_RATE = 48000;

export class Recording {
  pieces = []; // Uint8Arrays of 16-bit PCM
  words = [];
  capped = false;

  constructor(text) {
    this.text = text;
  }

  wav() {
    const size = this.pieces.reduce((sum, piece) => sum + piece.length, 0);
    const u32 = (...values) => Uint32Array.from(values);
    const u16 = (...values) => Uint16Array.from(values);
    const format = [u32(16), u16(1, 1), u32(SAMPLE_RATE, 2 * SAMPLE_RATE), u16(2, 16)];
    const header = ["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size)];
    return new Blob([...header, ...this.pieces], { type: "audio/wav" });
  }
}
