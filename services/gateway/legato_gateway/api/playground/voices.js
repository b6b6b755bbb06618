// What choosing, uploading and deleting a voice do.

import { addVoice, deleteVoice } from "./api.js";
import { reconnect, recoverFrom } from "./connection.js";
import { $ } from "./dom.js";
import { readUpload } from "./forms.js";
import { state, update } from "./state.js";

export function choose() {
  update({ voice: $("voice").value, voiceNote: null });
}

export function chooseModel() {
  update({ model: $("models").value, voice: "", voiceNote: null });
  reconnect();
}

export function upload() {
  return change("uploadNote", async () => {
    const form = readUpload(); // before the form is locked, since a disabled field has no value
    update({ isChangingVoices: true, uploadNote: "Uploading" });
    const voice = await addOrAskToReplace(form);
    if (!voice) return "Kept the stored voice. To add this one too, give it another name.";
    $("upload").reset();
    update({ voice: voice.name, voiceNote: null });
    return `Added ${voice.name}`;
  });
}

export function remove() {
  const { name, isShared } = state.catalog.voices.find(({ name }) => name === state.voice);
  if (!confirm(`Delete the voice “${name}”${isShared ? " for everyone who uses this server" : ""}?`)) return;
  return change("voiceNote", async () => {
    update({ isChangingVoices: true, voiceNote: "Deleting" });
    await deleteVoice(name);
    if (state.voice === name) update({ voice: "" });
    return `Deleted ${name}`;
  });
}

// Runs an action on the stored voices. Its result, or its failure, becomes the state's note of that name.
async function change(note, action) {
  try {
    const result = await action();
    await reconnect();
    update({ isChangingVoices: false, [note]: result });
  } catch (failure) {
    update({ isChangingVoices: false, [note]: failure });
    recoverFrom(failure);
  }
}

// Only the server knows which names are the same, and whether someone has just taken this one.
async function addOrAskToReplace(form) {
  try {
    return await addVoice(form);
  } catch (failure) {
    if (!failure.isReplaceable) throw failure;
    if (!confirm(`There is already a voice called “${form.get("name")}”. Replace it?`)) return null;
    form.set("replace", "true");
    return addVoice(form);
  }
}
