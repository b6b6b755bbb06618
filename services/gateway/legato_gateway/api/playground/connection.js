// Keeps the page's catalog current, and waits for a server that is away.

import { fetchCatalog } from "./api.js";
import { state, update } from "./state.js";

const RETRY_MS = 1000;

let latestRequest = null;
let retry = null;

// Fetches the catalog, shows it and returns it. If the chosen voice has gone from it, says so.
export async function refresh() {
  clearTimeout(retry);
  const request = (latestRequest = fetchCatalog(state.model));
  try {
    const catalog = await request;
    if (request === latestRequest) update({ catalog, outage: null, ...(hasVoice(catalog, state.voice) ? {} : withoutVoice()) });
    return catalog;
  } catch (outage) {
    if (request === latestRequest) {
      update({ outage, catalog: outage.needsKey ? null : state.catalog });
      if (outage.isServerAway) retry = setTimeout(reconnect, RETRY_MS);
    }
    throw outage;
  }
}

// Refreshes for a caller that has no use for a failure, which the page already shows as its outage.
export function reconnect() {
  return refresh().catch(() => {});
}

// Learns what a failed action says about the server: it may be away, or have dropped the key or the voice.
export function recoverFrom(failure) {
  if (failure.isServerAway) update({ outage: failure });
  if (failure.isServerAway || failure.needsKey || failure.status === 404) reconnect();
}

export function hasVoice(catalog, name) {
  return !name || catalog.voices.some((voice) => voice.name === name);
}

function withoutVoice() {
  return { voice: "", voiceNote: new Error(`The voice “${state.voice}” is no longer on the server, so Default is chosen.`) };
}
