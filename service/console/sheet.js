// A compensation sheet: read, checked in full and previewed, then granted a batch of rows at a time.

import { call } from "./api.js";
import { badge, box, button, confirm, el, failure, field, form, noteField, small, table } from "./dom.js";

const ROWS_PER_REQUEST = 100;
const ROWS_SHOWN = 100;

/**
 * @typedef {{ line: number, player: string, product: string, args: unknown, repeats: boolean }} Row
 * @typedef {{ ok?: { outcome: string }, message?: string, again?: boolean }} Result
 * @typedef {{ results: Result[], faulty: boolean }} Run
 */

/** @param {HTMLElement} place @param {Row[]} rows @param {object} settings @returns {Promise<Run>} */
async function run(place, rows, settings) {
  const progress = el("progress", { max: rows.length, value: 0 });
  place.replaceChildren(progress);
  /** @type {Result[]} */
  const results = [];
  const waiting = [...rows.keys()];
  let faulty = false;
  try {
    while (waiting.length > 0) {
      const sent = waiting.splice(0, ROWS_PER_REQUEST);
      const answer = await call("POST", "/sheets/rows", { players: sent.map((index) => rows[index]), ...settings });
      for (const [at, index] of sent.entries()) results[index] = answer.players[at];
      waiting.unshift(...sent.filter((index) => results[index].again));
      faulty ||= answer.faulty;
      progress.value = rows.length - waiting.length;
    }
  } finally {
    progress.remove();
  }
  return { results, faulty };
}

/** @param {Row[]} rows @param {Result[]} results @param {boolean} isPreview @param {import("./dom.js").Child} next */
function report(rows, results, isPreview, next) {
  /** @param {string | undefined} outcome */
  const count = (outcome) => results.filter((result) => result.ok?.outcome === outcome).length;
  const summary = `${count("applied")} ${isPreview ? "to grant" : "granted"}, ${count("replayed")} granted before, ${count(undefined)} refused`;
  const problemsFirst = rows.map((row, index) => ({ row, result: results[index] })).sort((a, b) => Number(!!a.result.ok) - Number(!!b.result.ok));
  const cells = problemsFirst.slice(0, ROWS_SHOWN).map(({ row, result }) => [
    [String(row.line)],
    [row.player],
    [row.product, small(row.args ? JSON.stringify(row.args) : null)],
    [
      badge(!result.ok ? "refused" : result.ok.outcome === "replayed" ? "earlier" : isPreview ? "ready" : "granted"),
      small(result.message ?? (row.repeats && "The same as an earlier row. Both count.")),
    ],
  ]);
  return box(
    "card stack",
    box("row", el("h2", { role: "status" }, summary), next),
    table(["Line", "Player", "Product", "Status"], cells),
    rows.length > ROWS_SHOWN && small(`And ${rows.length - ROWS_SHOWN} more rows.`),
  );
}

export function sheetPage() {
  const file = el("input", { type: "file", accept: ".csv,.tsv,.txt", required: true });
  const batch = el("input", { required: true, autocomplete: "off" });
  const inGame = el("input", { type: "checkbox" });
  const place = box("stack");
  const fields = [
    field("CSV file", file, "With the columns player and product. Any others become the product's arguments."),
    field("Batch name", batch, "Uploading again under the same name grants nothing twice."),
    field("The game's own code grants the products that the service does not", inGame),
  ];
  // A preview is of the settings that it was made with.
  for (const input of [file, batch, inGame]) input.oninput = () => place.replaceChildren();

  const preview = async () => {
    place.replaceChildren();
    /** @type {{ rows: Row[] }} */
    const { rows } = await call("POST", `/sheets?batch=${encodeURIComponent(batch.value)}`, file.files?.[0]);
    const in_game = inGame.checked;
    const { results: checked, faulty } = await run(place, rows, { in_game, dry_run: true });
    const due = checked.filter((result) => result.ok?.outcome === "applied").length;
    const grant = () => {
      const note = noteField();
      const progress = box("stack");
      confirm(`Grant ${due} rows`, [note.label, progress], "Grant", async () => {
        const { results } = await run(progress, rows, { in_game, note: note.input.value });
        place.replaceChildren(report(rows, results, false, null));
      });
    };
    const next = faulty ? failure("Mend the refused rows first. Nothing was granted.") : due > 0 && button(`Grant ${due} rows…`, grant);
    place.replaceChildren(report(rows, checked, true, next));
  };
  return box("stack", box("card", form("stack", fields, "Preview", preview)), place);
}
