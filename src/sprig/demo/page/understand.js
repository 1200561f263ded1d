// Understand: a picture's objects, its bits and its tree.

import { $, counted, make } from "./dom.js";
import { understood } from "./requests.js";
import { label, placed, show } from "./stage.js";
import { model, state } from "./state.js";

const CODECS = { png: "PNG", webp: "WebP", jxl: "JPEG XL" };

export function setUp() {
  $("#ramp").src = model.ramp;
}

export function render() {
  const found = understood(state.current.picture);
  const objects = found?.objects ?? [];
  show($("#found"), state.current.picture, ...objects.map(({ box }) => placed(make("div", { className: "box" }), box)));
  label($("#found"), objects);
  $("#source").textContent = state.current.about;
  $("#findings").hidden = !found;
  if (!found) return;

  $("#object-count").textContent = objects.length ? `It found ${counted(objects.length, "object")}` : "It found no objects";
  $("#nothing").hidden = objects.length > 0;
  $("#objects").replaceChildren(...objects.map((each) => lighting(make("li", {}, each.name), each)));
  $("#sizes").replaceChildren(...sizeRows(found));
  $("#bits").src = found.bits;
  $("#most-bits").textContent = `${found.mostBits.toFixed(2)} bpd, surprising`;
  $("#tree").replaceChildren(branch(found.tree, true));
}

function sizeRows({ bpd, codecs }) {
  const rows = [["SPRIG", bpd], ...Object.entries(codecs).map(([name, value]) => [CODECS[name] ?? name, value])];
  const most = Math.max(...rows.map(([, value]) => value));
  return rows.map(([name, value]) => {
    const bar = make("div", { className: "bar" });
    bar.style.width = `${(100 * value) / most}%`;
    return make("tr", {}, make("th", { scope: "row" }, name), make("td", {}, value.toFixed(3)), make("td", {}, bar));
  });
}

/** Only the branches that lead to objects start unfolded. */
function branch(node, isRoot) {
  const [x0, y0, x1, y1] = node.box;
  const size = `${x1 - x0}×${y1 - y0}`;
  if (!node.children.length) {
    const name = node.objects ? make("b", {}, node.text) : node.text;
    return lighting(make("div", { className: "node" }, name, make("span", { className: "quiet" }, ` ${size}`)), node);
  }
  const more = make("span", { className: "quiet" }, ` ${size}`, node.objects && `, ${counted(node.objects, "object")}`);
  const line = lighting(make("summary", { className: "node" }, node.text, more), node);
  return make("details", { open: isRoot || node.objects > 0 }, line, ...node.children.map((child) => branch(child, false)));
}

/** The element lights its region while it is pointed at, or has the focus, as after a tap. */
function lighting(element, { box, mask }) {
  const off = () => $("#found").querySelectorAll(".light, .mask").forEach((layer) => layer.remove());
  const on = () => {
    off();
    $("#found").append(placed(make("div", { className: "light" }), box));
    if (mask) $("#found").appendChild(placed(make("div", { className: "mask" }), box)).style.maskImage = `url(${mask})`;
  };
  return Object.assign(element, { tabIndex: 0, onmouseenter: on, onfocus: on, onmouseleave: off, onblur: off });
}
