// Connects the page's controls to their actions. Start reading at state.js.

import { reconnect } from "./connection.js";
import { $ } from "./dom.js";
import { download, replay, say, speak, stop } from "./speech.js";
import { update } from "./state.js";
import { choose, chooseModel, remove, upload } from "./voices.js";

function unlock() {
  say(null);
  update({ voiceNote: null, uploadNote: null });
  reconnect();
}

for (const [form, action] of Object.entries({ say: speak, upload, unlock })) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}
for (const [button, action] of Object.entries({ stop, replay, download, delete: remove })) $(button).addEventListener("click", action);
$("voice").addEventListener("change", choose);
$("models").addEventListener("change", chooseModel);
addEventListener("resize", () => update());

update();
reconnect();
