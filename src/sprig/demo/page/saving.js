import { make } from "./dom.js";
import { ask, attempt } from "./requests.js";

const FORMS = [
  ["png", "PNG", ".png"],
  ["large", "Large PNG", "-large.png"],
  ["jpeg", "JPEG", ".jpg"],
];

export function saveButtons({ picture, name }) {
  const stem = name.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 60) ?? "sprig";
  const buttons = FORMS.map(([form, label, ending]) => {
    const onclick = () =>
      attempt("Saving…", "Not saved", async () => {
        const { file } = await ask("save", { picture, form });
        make("a", { href: file, download: stem + ending }).click();
      });
    return make("button", { onclick, ariaLabel: `Save as ${label}` }, label);
  });
  return [make("span", { className: "quiet" }, "Save as"), ...buttons];
}
