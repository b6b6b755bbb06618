// Reads what the visitor has filled in. Spaces around a value are ignored.

import { $ } from "./dom.js";

const NUMBER = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

// The fields of a speech request, other than its text and its voice.
export async function readOptions() {
  const extra_params = {};
  for (const input of $("extra-params").querySelectorAll("input")) {
    const text = input.value.trim();
    if (text) extra_params[input.name] = input.files ? await dataUri(chosenFile(input)) : typed(text);
  }
  const [language, instructions] = ["language", "instructions"].map((id) => ($(id).closest("[hidden]") ? null : $(id).value.trim() || null));
  return { language, instructions, extra_params, speed: $("speed").valueAsNumber };
}

export function readUpload() {
  const form = new FormData($("upload"));
  for (const input of $("upload").querySelectorAll("input:not([type=checkbox])")) {
    const value = input.files ? chosenFile(input) : input.value.trim();
    if (input.required && !value) throw new Error(`“${input.labels[0].textContent.trim()}” is blank.`);
    form.set(input.name, value);
  }
  return form;
}

function chosenFile({ files: [file] }) {
  if (!file.size) throw new Error(`The file “${file.name}” is empty.`);
  return file;
}

// A model's option is a number, a list of numbers in brackets, any other JSON, or else text.
function typed(text) {
  if (NUMBER.test(text)) return Number(text);
  const items = text.match(/^\[(.*)\]$/)?.[1].split(",");
  if (items?.every((item) => NUMBER.test(item))) return items.map(Number);
  try {
    return JSON.parse(text);
  } catch {
    return text;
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
