// The parts of the page that depend on the server's model: its voices and its own options.

import { $, show } from "./display.js";

const sameName = (a, b) => a.toLowerCase().normalize() === b.toLowerCase().normalize();

export class Model {
  #api;
  #stored = [];

  constructor(api) {
    this.#api = api;
    $("voice").addEventListener("change", () => this.#offerDelete());
  }

  async load(selected = $("voice").value) {
    const [{ id, capabilities }] = (await this.#api.json("models")).data;
    const { voices, uploaded_voices, languages = {} } = await this.#api.json("audio/voices");
    this.#stored = uploaded_voices.map(({ name }) => name);
    const usable = voices.filter((name) => capabilities.can_clone || name in languages || !this.#stored.includes(name));
    const options = usable.map((name) => new Option(languages[name] ? `${name} (${languages[name]})` : name, name));
    $("voice").replaceChildren(new Option("Default", ""), ...options);
    $("voice").value = usable.includes(selected) ? selected : "";
    $("cloning").hidden = !capabilities.can_clone;
    if (capabilities.needs_reference && !usable.length) $("cloning").open = true;
    this.#offerDelete();
    if ($("model").textContent !== id) this.#offerOptions(capabilities);
    $("model").textContent = id;
  }

  // The request's fields, from the options that have been filled in.
  async fields() {
    const extra_params = {};
    for (const input of $("extra-params").querySelectorAll("input")) {
      if (input.value) extra_params[input.name] = input.files ? await dataUri(input.files[0]) : typed(input.value);
    }
    const [voice, language, instructions] = ["voice", "language", "instructions"].map((id) => $(id).value || null);
    return { voice, language, instructions, extra_params, speed: $("speed").valueAsNumber };
  }

  async upload() {
    const body = new FormData($("upload"));
    const name = body.get("name").trim();
    body.set("name", name);
    await this.load(); // someone else may have added it since
    if (this.#stored.some((other) => sameName(other, name)) && !confirm(`Replace the voice “${name}”?`)) {
      return show(`Kept ${name} as it was`);
    }
    show("Uploading");
    const { voice } = await this.#api.json("audio/voices", { method: "POST", body });
    $("upload").reset();
    await this.load(voice.name);
    show(`Added ${voice.name}`);
  }

  async delete() {
    const name = $("voice").value;
    if (!confirm(`Delete the voice “${name}” for everyone who uses this server?`)) return;
    await this.#api.call(`audio/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
    await this.load();
    show(`Deleted ${name}`);
  }

  #offerDelete() {
    $("delete").hidden = $("cloning").hidden || !this.#stored.includes($("voice").value);
  }

  #offerOptions({ takes_instructions, extra_params, audio_params }) {
    $("instructions").value = "";
    $("instructions").parentElement.hidden = !takes_instructions;
    const labels = [...new Set([...extra_params, ...audio_params])].map((name) => {
      const label = Object.assign(document.createElement("label"), { className: "wide" });
      const type = audio_params.includes(name) ? "file" : "text";
      label.append(name, Object.assign(document.createElement("input"), { name, type }));
      return label;
    });
    $("extra-params").replaceChildren(...labels);
  }
}

// Numbers, switches and lists are written as in JSON; anything else is text.
function typed(value) {
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

function dataUri(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
