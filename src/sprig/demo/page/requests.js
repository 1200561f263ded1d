// Asking the server, and saying how it went.

import { make, sentence } from "./dom.js";

const MAX_UPLOAD = 2 ** 28;
const readings = new Map();
let queue = Promise.resolve();
let waiting = 0;

class Refusal extends Error {}

async function post(path, body) {
  const response = await fetch(`api/${path}`, { method: "POST", body }).catch(() => {
    throw new Refusal("the server did not answer. See the terminal that runs sprig demo");
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Refusal(reply.error), { undrawable: reply.undrawable });
  return reply;
}

export const ask = (action, given = {}) => post(action, JSON.stringify(given));

export function upload(file) {
  if (file.size > MAX_UPLOAD) throw new Refusal(`${file.name} is past the limit of 256 MiB`);
  return post(`upload/${encodeURIComponent(file.name)}`, file);
}

export const freshSeed = () => Math.floor(Math.random() * 1e6);

/** What the model makes of a picture, if it has been asked. */
export const understood = (picture) => readings.get(picture);

export async function understand(picture) {
  if (!readings.has(picture)) readings.set(picture, await ask("understand", { picture }));
}

/** Each message is [kind, text], of the kind "error", "done", "note" or "working", and may add what to do `anyway`. */
export function tell(...messages) {
  for (const box of document.querySelectorAll("[data-messages]")) {
    const lines = messages.map(([kind, text, anyway]) => {
      const offer = anyway && make("button", { className: "anyway", onclick: () => isBusy() || anyway() }, "Draw it anyway");
      return make("p", { className: kind, role: kind === "error" ? "alert" : "status" }, text, offer);
    });
    box.replaceChildren(...lines);
  }
}

export const notesOf = (reply) => reply.notes.map((note) => ["note", sentence(note)]);

export const isBusy = () => waiting > 0;

/** Run `work` after what was asked before. It gives its messages; a refusal shows after `failure`.
 * If the model cannot draw what was asked, a button offers `anyway`. */
export function attempt(doing, failure, work, anyway) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue.then(async () => {
    tell(["working", doing]);
    try {
      tell(...((await work()) ?? []));
    } catch (error) {
      tell(["error", sentence(`${failure}: ${error.message}`), error.undrawable && anyway]);
      if (!(error instanceof Refusal)) reportError(error);
    }
    document.body.ariaBusy = --waiting > 0;
  });
  return queue;
}
