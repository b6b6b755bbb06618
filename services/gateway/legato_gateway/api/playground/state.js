// Everything that the page knows. Actions change it through `update`, and the view is drawn from it alone.

import { render } from "./view.js";

export const state = {
  catalog: null, // What the server offers this key, as `fetchCatalog` gives it.
  outage: null, // The Failure that keeps the page from the server, until the server next answers.
  model: "", // The name of the chosen model. The empty name is the first that has loaded.
  voice: "", // The name of the chosen voice. The empty name is the server's default.
  player: null, // The Player of the latest speech or replay, until it is stopped or replaced.
  take: null, // The latest Take that has any audio, for Replay and Download.
  isChangingVoices: false, // An upload or a deletion is under way.

  // What is said beside each part of the page: a string, an Error or null. Each stays until that part is next used.
  speechNote: null,
  voiceNote: null,
  uploadNote: null,
};

export function update(changes = {}) {
  render(Object.assign(state, changes));
}
