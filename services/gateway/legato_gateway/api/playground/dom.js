// Small helpers for the document. Text from the server or the visitor is never set as markup.

export const $ = (id) => document.getElementById(id);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Writing the same text again would make a screen reader repeat it, and would drop the visitor's selection.
export function setText(target, text) {
  const isNew = target.textContent !== text;
  if (isNew) target.textContent = text;
  return isNew;
}

const drawnFrom = new WeakMap();

// Replaces the children of `target` with `build(source)`, unless they were last built from an equal source.
export function setChildren(target, source, build) {
  const json = JSON.stringify(source);
  const isNew = drawnFrom.get(target) !== json;
  if (isNew) target.replaceChildren(...build(source));
  drawnFrom.set(target, json);
  return isNew;
}
