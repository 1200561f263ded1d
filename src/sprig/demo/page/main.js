// The three areas, and the ways for a picture to come in.

import * as change from "./change.js";
import { $ } from "./dom.js";
import * as draw from "./draw.js";
import { ask, attempt, isBusy, tell, understand, understood, upload } from "./requests.js";
import { adopt, model, restore, state } from "./state.js";
import * as understanding from "./understand.js";

const AREAS = { draw, understand: understanding, change };
const areaName = () => (Object.hasOwn(AREAS, location.hash.slice(1)) ? location.hash.slice(1) : "draw");

function render() {
  const name = areaName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  for (const section of document.querySelectorAll("section")) section.hidden = section.dataset.area !== name;
  for (const start of document.querySelectorAll("[data-start]")) start.hidden = Boolean(state.current);
  for (const bench of document.querySelectorAll(".bench")) bench.hidden = !state.current;
  if (name === "draw" || state.current) AREAS[name].render();
}

function refresh() {
  if (!isBusy()) tell();
  render();
  const picture = state.current?.picture;
  if (areaName() !== "draw" && picture && !understood(picture)) {
    attempt("Looking…", "The picture was not read", () => understand(picture).then(render));
  }
}

function open(file) {
  if (!file) return;
  attempt("Looking…", "The picture was not opened", async () => {
    const { picture, note } = await upload(file);
    await understand(picture);
    const about = note ? `${file.name} was ${note}. All that follows is about the result.` : file.name;
    adopt({ picture, about, name: file.name.replace(/\.\w+$/, "") });
    if (areaName() === "draw") location.hash = "understand";
    render();
  });
}

for (const start of document.querySelectorAll("[data-start]")) start.append($("#start").content.cloneNode(true));
for (const button of document.querySelectorAll("[data-upload]")) button.onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = "";
};
addEventListener("paste", (event) => open(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});

render();
await attempt("Starting…", "The page could not start", async () => Object.assign(model, await ask("about")) && []);
if (model.id) {
  restore();
  $("#model").textContent = `Using ${model.name}, at ${model.size.join("×")} pixels. Your pictures stay on this machine.`;
  for (const area of Object.values(AREAS)) area.setUp(refresh);
  addEventListener("hashchange", () => {
    scrollTo(0, 0);
    refresh();
  });
  refresh();
}
