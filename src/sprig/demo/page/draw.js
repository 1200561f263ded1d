// Draw: a prompt, and a gallery of its samples.

import { $, make } from "./dom.js";
import { ask, attempt, freshSeed, isBusy, notesOf } from "./requests.js";
import { saveButtons } from "./saving.js";
import { adopt, keep, model, state } from "./state.js";

const MOST_BATCHES = 6;
let chosen = [0, 0]; // a batch, and a picture in it

export function setUp() {
  const prompt = $("#prompt");
  prompt.value = state.prompt ?? model.examples[0] ?? "";
  prompt.hidden = !model.readsCaptions;
  prompt.oninput = () => {
    state.prompt = prompt.value;
    keep();
  };
  $("#prompt-form").onsubmit = (event) => {
    event.preventDefault();
    if (!isBusy()) draw(prompt.value);
  };
  for (const example of model.examples) {
    const onclick = () => draw((state.prompt = prompt.value = example));
    $("#examples").append(make("button", { onclick }, example));
  }
  const unsure = "Pictures like those that it was trained on. This model cannot tell when a prompt asks for something else.";
  const mute = "Pictures like those that it was trained on. They had no captions, so it takes no prompt.";
  const lines = (model.repertoire ?? (model.readsCaptions ? unsure : mute)).split(/(?<=\.) /);
  const kinds = Object.entries(model.kinds).map(([kind, src]) => make("img", { src, alt: `Kind ${kind}` }));
  $("#repertoire").append(...lines.map((line) => make("p", {}, line)), make("div", { className: "kinds" }, ...kinds));
  if (!state.batches.length) draw(prompt.value);
}

function draw(prompt, anyway = false) {
  const work = async () => {
    const seed = freshSeed();
    const reply = await ask("draw", { prompt, seed, anyway });
    const batch = { prompt, seed, reading: reply.reading, pictures: reply.pictures };
    state.batches = [batch, ...state.batches].slice(0, MOST_BATCHES);
    chosen = [0, 0];
    keep();
    render();
    return notesOf(reply);
  };
  attempt("Drawing…", "Nothing was drawn", work, () => draw(prompt, true));
}

export function render() {
  $("#gallery").replaceChildren(...state.batches.map(article));
}

function article({ prompt, reading, seed, pictures }, batch) {
  const samples = pictures.map((src, index) => {
    const onclick = () => {
      chosen = [batch, index];
      render();
      $('.samples [aria-pressed="true"]').focus({ preventScroll: true });
    };
    const ariaPressed = batch === chosen[0] && index === chosen[1];
    return make("button", { onclick, ariaPressed }, make("img", { src, alt: `Sample ${index + 1}` }));
  });
  const sample = { picture: pictures[chosen[1]], name: prompt || "sample", about: prompt ? `A sample of “${prompt}”.` : "A sample." };
  const open = (area, text) => make("a", { className: "button", href: `#${area}`, onclick: () => adopt(sample) }, text);
  const uses = [open("understand", "Understand it"), open("change", "Change it"), make("span", { className: "row" }, ...saveButtons(sample))];
  return make(
    "article",
    {},
    make("h2", {}, prompt || "With no prompt"),
    make("p", { className: "quiet" }, reading && "Read as ", reading && make("b", { className: "reading" }, reading), reading && " · ", `seed ${seed}`),
    make("div", { className: "samples" }, ...samples),
    batch === chosen[0] && make("div", { className: "row uses" }, ...uses),
  );
}
