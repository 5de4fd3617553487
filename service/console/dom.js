// Everything on the page is built here, from nodes and text. Nothing is ever parsed as HTML.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, unknown>} properties @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/** @param {string} className @param {Child[]} children */
export const box = (className, ...children) => el("div", { className }, ...children);

/** @param {Child} text */
export const small = (text) => text && el("small", {}, text);

/** @param {string} status */
export const badge = (status) => el("span", { className: `badge ${status}` }, status);

/** @param {string} text @param {() => unknown} onclick */
export const button = (text, onclick) => el("button", { type: "button", onclick }, text);

/** @param {string} text @param {HTMLInputElement | HTMLSelectElement} input @param {string} [hint] */
export const field = (text, input, hint) =>
  input.type === "checkbox" ? el("label", {}, input, text) : el("label", {}, text, input, small(hint));

/** @param {string} iso */
export function time(iso) {
  const shown = new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return el("time", { dateTime: iso, title: iso }, shown);
}

/** @param {string[]} headings @param {Child[][][]} rows each cell is a list of children */
export function table(headings, rows) {
  const head = el("tr", {}, ...headings.map((heading) => el("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, ...cell))));
  return box("scroll", el("table", {}, el("thead", {}, head), el("tbody", {}, ...body)));
}

/** @param {unknown} error */
export function failure(error) {
  const text = error instanceof Error ? error.message : String(error);
  return el("p", { className: "error", role: "alert" }, text.charAt(0).toUpperCase() + text.slice(1));
}

/**
 * A form that sends once at a time, and shows what went wrong.
 * @param {string} className @param {Child[]} children @param {string} verb @param {() => Promise<unknown>} act
 * @param {Child} [beside] the submit button
 */
export function form(className, children, verb, act, beside) {
  const submit = el("button", { className: "primary" }, verb);
  const problem = box("stack");
  const element = el("form", { className }, ...children, box("row end", beside, submit));
  let busy = false;
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = submit.disabled = true;
    problem.replaceChildren();
    await act().catch((error) => problem.replaceChildren(failure(error)));
    busy = submit.disabled = false;
  };
  return box("stack", element, problem);
}

/**
 * Asks for confirmation. The dialog stays open until `act` succeeds, so that a retry is the same request.
 * @param {string} title @param {Child[]} children @param {string} verb @param {() => Promise<unknown>} act
 */
export function confirm(title, children, verb, act) {
  const dialog = el("dialog", { className: "card", ariaLabel: title, onclose: () => dialog.remove() });
  const cancel = button("Cancel", () => dialog.close());
  dialog.append(form("stack", [el("h2", {}, title), ...children], verb, () => act().then(() => dialog.close()), cancel));
  document.body.append(dialog);
  dialog.showModal();
}

export function noteField() {
  const input = el("input", { required: true, maxLength: 500, autocomplete: "off" });
  return { input, label: field("Note", input, "Why, for whoever reads this history next.") };
}
