// Looking a player up: what they paid for, and what became of it.

import { actionsFor } from "./actions.js";
import { call } from "./api.js";
import { badge, box, button, el, failure, field, form, small, table, time } from "./dom.js";

/**
 * @typedef {{ name: string, product: string, reason: string, message: string, time: string, key?: string,
 *   receipt: { spent?: number } }} Deferred
 * @typedef {{ seq: number, name: string, kind: string, time: string, status: string, actions: string[],
 *   product?: string, grants?: string, args?: unknown, effects?: Record<string, unknown>[], key?: string, note?: string,
 *   refunds?: string, error?: string, partner?: string, target?: { seq: number }, receipt?: { spent?: number },
 *   summary?: string, dismisses?: number, lands?: number }} Line
 * @typedef {{ data: unknown, deferred: Deferred[], more_deferred: boolean, entries: Line[], more: boolean, holder?: string,
 *   needs_repair: boolean }} History
 * @typedef {ReturnType<typeof actionsFor>} Actions
 */

/** @param {Line} line */
function describe({ kind, product, grants, partner, refunds, target, effects, dismisses, lands }) {
  const other = partner ? `player ${partner}` : "an erased player";
  if (refunds) return `Refund of ${refunds}${kind === "Commerce.RefundAwaitsGrant" ? ", before its grant" : ""}`;
  if (dismisses) return `Dismissal of entry ${dismisses}`;
  if (lands) return `Entry ${lands} reached the data that a server held`;
  if (kind === "Commerce.Settled") return `Product ${product}, not granted`;
  if (target) return `Redelivery of entry ${target.seq}`;
  if (effects) return effects.map((effect) => Object.entries(effect).map(([key, value]) => `${key} ${JSON.stringify(value)}`).join(" ")).join(", ");
  if (kind === "Commerce.GiftReceived") return `Product ${product}, a gift from ${other}`;
  if (product && !grants) return `Product ${product}, a gift to ${other}`;
  if (product) return `Product ${product}${grants === product ? "" : `, given as ${grants}`}`;
  return kind;
}

/** @param {Line} line @param {Actions} actions */
function entryRow(line, actions) {
  const details = [line.name, line.receipt?.spent && `${line.receipt.spent} Robux`, line.args && JSON.stringify(line.args)];
  const why = line.error || line.summary || (line.status === "waiting" && "The game has not saved it yet. It arrives when they next play.");
  return [
    [String(line.seq)],
    [time(line.time)],
    [describe(line), small(details.filter(Boolean).join(" · "))],
    [badge(line.status), small(why)],
    [line.key, small(line.note)],
    [
      line.actions.includes("redeliver") && button("Redeliver", () => actions.redeliver(line.seq)),
      line.actions.includes("refund") && button("Refund", () => actions.refund(line.name)),
      line.actions.includes("take_back") && button("Take back", () => actions.refund(line.name, true)),
      line.actions.includes("dismiss") && button("Dismiss", () => actions.dismiss(line.seq, line.status === "waiting")),
    ],
  ];
}

/** @param {Deferred} deferred @param {Actions} actions */
function deferredRow(deferred, actions) {
  return [
    [],
    [time(deferred.time)],
    [`Product ${deferred.product}`, small([deferred.name, deferred.receipt.spent && `${deferred.receipt.spent} Robux`].filter(Boolean).join(" · "))],
    [badge("deferred"), small(deferred.message)],
    [deferred.key],
    [button("Grant by hand", () => actions.grantByHand(deferred)), button("Refund", () => actions.refund(deferred.name))],
  ];
}

/** @param {HTMLElement} place @param {string} player @param {string[]} products @param {number} [before] */
async function showPlayer(place, player, products, before) {
  /** @type {History} */
  const history = await call("GET", `/players/${player}/history${before ? `?before=${before}` : ""}`);
  /** @param {number} [from] */
  const page = (from) => showPlayer(place, player, products, from).catch((error) => place.replaceChildren(failure(error)));
  const actions = actionsFor(player, products, () => page());
  const rows = [
    ...(before ? [] : history.deferred.map((deferred) => deferredRow(deferred, actions))),
    ...history.entries.map((line) => entryRow(line, actions)),
  ];
  const paging = [before ? button("Newest", () => page()) : null, history.more && button("Older", () => page(history.entries.at(-1)?.seq))];
  const heading = el("h2", { tabIndex: -1 }, `Player ${player}`);
  const hadFocus = place.contains(document.activeElement);
  place.replaceChildren(
    box(
      "card stack",
      box("row", heading, button("Refresh", () => page(before)), button("Grant…", actions.grant)),
      history.needs_repair &&
        box("row", failure("Nothing is being delivered: the game's cursor is from before a restore."), button("Repair", actions.repair)),
      history.more_deferred && failure("More purchases are deferred than fit here. They show as these are settled."),
      rows.length > 0
        ? table(["#", "When", "What", "Status", "By", ""], rows)
        : el("p", { className: "faint" }, "No purchase of this player has reached the service."),
      paging.some(Boolean) && box("row end", ...paging),
    ),
    box(
      "card stack",
      el("h2", {}, "Data that the service holds", small(history.holder && `Held by ${history.holder}, which may have newer data.`)),
      el("pre", {}, JSON.stringify(history.data, null, 2)),
    ),
  );
  if (hadFocus) heading.focus();
}

/** @param {string[]} products @param {string} [initial] */
export function playerPage(products, initial) {
  const input = el("input", { required: true, autocomplete: "off", value: initial ?? "" });
  const place = box("stack");
  const lookUp = async () => {
    place.replaceChildren();
    /** @type {{ player: string }} */
    const { player } = await call("GET", `/find?text=${encodeURIComponent(input.value)}`);
    history.replaceState(null, "", `#player/${player}`);
    await showPlayer(place, player, products);
  };
  if (initial) lookUp().catch((error) => place.replaceChildren(failure(error)));
  return box("stack", box("card", form("row", [field("User id or profile URL", input)], "Look up", lookUp)), place);
}
