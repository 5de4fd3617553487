// Notifications from Roblox that could not be acted on.

import { call } from "./api.js";
import { box, button, confirm, el, failure, small, table, time } from "./dom.js";

/** @typedef {{ id: string, time: string, event_type: string, why: string, body: string }} Kept */

/** @param {Kept} kept @param {() => Promise<void>} refresh */
function row(kept, refresh) {
  const body = () => el("pre", {}, kept.body);
  const runAgain = () =>
    confirm("Run this notification again", [body()], "Run again", async () => {
      const answer = await call("POST", "/webhooks/kept", { kept: kept.id });
      await refresh();
      if (answer.kept) throw new Error(`It is still kept: ${answer.kept}`);
    });
  const dismiss = () =>
    confirm("Drop this notification for good", [body()], "Drop", () =>
      call("DELETE", `/webhooks/kept?kept=${encodeURIComponent(kept.id)}`).then(refresh),
    );
  const player = kept.id.split("/")[0];
  return [
    [time(kept.time)],
    [kept.event_type || "Unknown", small(player !== "-" && `Player ${player}`)],
    [kept.why],
    [button("Run again", runAgain), button("Drop", dismiss)],
  ];
}

export function webhooksPage() {
  const place = box("card stack");
  const load = async (from = "") => {
    try {
      /** @type {{ kept: Kept[], next?: string }} */
      const { kept, next } = await call("GET", `/webhooks?from=${encodeURIComponent(from)}`);
      const rows = kept.map((each) => row(each, () => load(from)));
      place.replaceChildren(
        box("row", el("h2", {}, "Kept webhooks"), next && button("More", () => load(next))),
        rows.length > 0 ? table(["When", "Type", "Kept because", ""], rows) : el("p", { className: "faint" }, "None is kept."),
      );
    } catch (error) {
      place.replaceChildren(failure(error));
    }
  };
  void load();
  return place;
}
