// Makes calls with the Node clients, in the way that driver.py describes.
import { createInterface } from "node:readline";

const answer = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr); // what the clients print
// Cartesia's SDK reports a refused socket twice, the second time before a listener can be added.
process.on("unhandledRejection", console.error);
const base64 = function (key, value) {
  return Buffer.isBuffer(this[key]) ? this[key].toString("base64") : value;
};

for await (const line of createInterface({ input: process.stdin })) {
  const { module, function: name, ...call } = JSON.parse(line);
  const run = (await import(`./${module}.mjs`))[name];
  const began = performance.now();
  const outcome = await run(call).then(
    (result) => ({ result }),
    (error) => (console.error(error), { error: `${error.constructor.name}: ${error.message}` }),
  );
  answer(`${JSON.stringify({ ...outcome, seconds: (performance.now() - began) / 1000 }, base64)}\n`);
}
process.exit();
