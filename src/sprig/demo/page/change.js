// Change: click an object to replace, move or remove it, or the ground to add one.

import { $, make } from "./dom.js";
import { ask, attempt, freshSeed, isBusy, notesOf, tell, understand, understood } from "./requests.js";
import { saveButtons } from "./saving.js";
import { placed, pointOf, show } from "./stage.js";
import { adopt, model, state, step } from "./state.js";

const NEAR = 2; // pixels by which a click may miss an object, since fingers do
let choice = {}; // in the `picture`: an `object`, which may be `moving`, or a `point`

export function setUp(refresh) {
  $("#canvas").onclick = (click) => {
    const point = pointOf($("#canvas"), click);
    if (choice.moving) return change("move", { point }, `Moved ${chosen()}.`);
    const holds = (slack) => ({ box }) => point.every((at, i) => box[i] - slack <= at && at < box[i + 2] + slack);
    const object = objects().find(holds(0)) ?? objects().find(holds(NEAR));
    choose(object ? { object } : { point });
  };
  $("#change-form").onsubmit = (event) => {
    event.preventDefault();
    const words = $("#words").value.trim();
    if (!model.editsObjects) change("redraw", { words }, "Drew that region again, in place of what was there.");
    else if (!words) tell(["error", "Nothing was changed: say what to draw."]);
    else put(words, `“${words}”`);
  };
  for (const [kind, src] of Object.entries(model.kinds)) {
    const onclick = () => put(`kind ${kind}`, "the one that you chose");
    $("#kinds").append(make("button", { onclick }, make("img", { src, alt: `Kind ${kind}` })));
  }
  $("#move").onclick = () => choose({ ...choice, moving: true });
  $("#remove").onclick = () => change("remove", {}, `Removed ${chosen()}.`);
  $("#cancel").onclick = () => choose({});
  for (const [button, from, to] of [["#undo", "past", "future"], ["#redo", "future", "past"]]) {
    $(button).onclick = () => {
      if (isBusy()) return;
      step(from, to);
      refresh();
    };
  }
  addEventListener("keydown", (key) => key.key === "Escape" && choice.picture && choose({}));
}

const chosen = () => `the ${choice.object.name.replace(/^kind /, "object of kind ")}`;

const objects = () => understood(state.current.picture)?.objects ?? [];

function choose(what) {
  if (isBusy()) return;
  choice = { ...what, picture: state.current.picture };
  tell();
  render();
}

function change(action, more, success) {
  if (isBusy()) return;
  const given = { picture: state.current.picture, target: choice.object?.box, point: choice.point, ...more };
  const work = async () => {
    const reply = await ask("change", { action, seed: freshSeed(), ...given });
    await understand(reply.picture);
    adopt({ ...state.current, picture: reply.picture, about: `Changed from “${state.current.name}”, at ${model.size.join("×")} pixels.` });
    $("#words").value = "";
    render();
    return [["done", reply.reading ? `${success} Read as ${reply.reading}.` : success], ...notesOf(reply)];
  };
  attempt("Changing…", "Nothing was changed", work, () => change(action, { ...more, anyway: true }, success));
}

function put(words, called) {
  if (choice.object) change("replace", { words }, `Replaced ${chosen()} with ${called}.`);
  else change("add", { words }, `Added ${called}.`);
}

function instruction() {
  if (choice.moving) return `Click where ${chosen()} should go`;
  if (!model.editsObjects) return choice.object || choice.point ? "Draw this region again" : "Click a region to draw it again";
  if (choice.object) return `Change ${chosen()}`;
  if (choice.point) return "Add an object here";
  if (objects().length) return "Click an object to change it, or the ground to add one";
  return "It found no objects to change. Click plain ground to add one";
}

function leafAt(node, point) {
  const child = node.children.find(({ box }) => point.every((at, i) => box[i] <= at && at < box[i + 2]));
  return child ? leafAt(child, point) : node.box;
}

export function render() {
  const { picture } = state.current;
  if (choice.picture !== picture) choice = { picture };
  const { object, point, moving } = choice;
  const layers = objects().map((each) => {
    // A pointer's click goes to the canvas, which knows where it was. This one is the keyboard's.
    const onclick = (click) => {
      if (click.detail) return;
      click.stopPropagation();
      choose({ object: each });
      $("#words").focus();
    };
    const about = { className: "box", ariaLabel: each.name, title: each.name, ariaPressed: each === object, onclick };
    return placed(make("button", about), each.box);
  });
  if (point && model.editsObjects) layers.push(placed(make("div", { className: "spot" }), point.map((at) => at + 0.5)));
  else if (point && understood(picture)) layers.push(placed(make("div", { className: "light" }), leafAt(understood(picture).tree, point)));
  show($("#canvas"), picture, ...layers);

  $("#instruction").textContent = understood(picture) ? instruction() : "";
  $("#apply").textContent = !model.editsObjects ? "Redraw" : object ? "Replace" : point ? "Add" : "Add anywhere";
  $("#change-form").hidden = moving || (model.editsObjects ? !model.readsCaptions : !object && !point);
  $("#kinds").hidden = Boolean(moving);
  $("#move").hidden = $("#remove").hidden = !object || moving || !model.editsObjects;
  $("#cancel").hidden = !object && !point;
  $("#origin").textContent = state.current.about;
  $("#undo").disabled = !state.past.length;
  $("#redo").disabled = !state.future.length;
  $("#save-change").replaceChildren(...saveButtons(state.current));
}
