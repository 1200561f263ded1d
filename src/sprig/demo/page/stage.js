// The picture, and what is laid over it. A box is [x0, y0, x1, y1] in the canvas's pixels.

import { make } from "./dom.js";
import { model } from "./state.js";

const percent = (value, axis) => `${(100 * value) / model.size[axis]}%`;

export function placed(element, [x0, y0, x1, y1]) {
  Object.assign(element.style, { left: percent(x0, 0), top: percent(y0, 1) });
  if (x1 !== undefined) Object.assign(element.style, { width: percent(x1 - x0, 0), height: percent(y1 - y0, 1) });
  return element;
}

export function pointOf(stage, click) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  const shares = [(click.clientX - left) / width, (click.clientY - top) / height];
  return shares.map((share, axis) => Math.max(0, Math.min(model.size[axis] - 1, Math.floor(share * model.size[axis]))));
}

export function show(stage, picture, ...layers) {
  const [width, height] = model.size;
  stage.style.setProperty("--aspect", width / height);
  stage.style.aspectRatio = width / height;
  stage.replaceChildren(make("img", { className: "picture", src: picture, alt: "The picture", draggable: false }), ...layers);
}

/** Name each box: above it or below, wherever that covers least. Crowded ones keep just their number. */
export function label(stage, objects) {
  const frame = stage.getBoundingClientRect();
  const scale = frame.width / model.size[0];
  const boxes = objects.map(({ box }) => box.map((edge) => edge * scale));
  const taken = [...boxes];
  const covered = (a) =>
    taken.reduce((sum, b) => sum + [0, 1].reduce((area, i) => area * Math.max(0, Math.min(a[i + 2], b[i + 2]) - Math.max(a[i], b[i])), 1), 0);

  boxes.forEach(([x0, y0, x1, y1], index) => {
    const tag = stage.appendChild(make("span", { className: "tag" }));
    let best;
    for (const text of [`${index + 1}. ${objects[index].name}`, `${index + 1}`]) {
      tag.textContent = text;
      const { width, height } = tag.getBoundingClientRect();
      const lefts = [(x0 + x1 - width) / 2, x0, x1 - width].map((x) => Math.max(0, Math.min(x, frame.width - width)));
      const tops = [y0 - height - 5, y1 + 5].filter((y) => y >= 0 && y + height <= frame.height);
      const places = (tops.length ? tops : [y0]).flatMap((y) => lefts.map((x) => [x, y, x + width, y + height]));
      best = places.reduce((a, b) => (covered(b) < covered(a) ? b : a));
      if (covered(best) < 0.05 * width * height) break;
    }
    taken.push(best);
    placed(tag, [best[0] / scale, best[1] / scale]);
  });
}
