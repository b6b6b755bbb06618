// Streams speech from Legato into speech.mp3, and prints each word with its time. Needs Node 20, and no package.
//   LEGATO_URL=http://127.0.0.1:8000 LEGATO_API_KEY=... node speak.mjs "Hello there."
import { open } from "node:fs/promises";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";

const { LEGATO_URL = "http://127.0.0.1:8000", LEGATO_API_KEY = "unused" } = process.env;
const response = await fetch(`${LEGATO_URL}/v1/audio/speech`, {
  method: "POST",
  headers: { Authorization: `Bearer ${LEGATO_API_KEY}`, "Content-Type": "application/json" },
  body: JSON.stringify({ input: process.argv[2], response_format: "mp3", stream: true, word_timestamps: true }),
});
if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);

const file = await open("speech.mp3", "w");
for await (const line of createInterface({ input: Readable.fromWeb(response.body) })) {
  if (!line.startsWith("data: ")) continue;
  const event = JSON.parse(line.slice("data: ".length));
  if (event.error) throw new Error(event.error.message);
  if (event.audio) await file.appendFile(event.audio, "base64");
  for (const word of event.words ?? []) console.log(word.start_s.toFixed(2), word.text);
}
await file.close();
