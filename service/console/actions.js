// What support can do for one player. Each asks first, and is safe to send twice.

import { call, freshName } from "./api.js";
import { confirm, el, field, noteField } from "./dom.js";

/** @param {string} player @param {string[]} products those in the config @param {() => Promise<void>} refresh */
export function actionsFor(player, products, refresh) {
  /**
   * @param {string} title @param {string} explanation @param {Node[]} fields @param {string} verb
   * @param {string} path @param {() => object} body
   */
  function ask(title, explanation, fields, verb, path, body) {
    const note = noteField();
    confirm(title, [el("p", { className: "faint" }, explanation), ...fields, note.label], verb, async () => {
      await call("POST", `/players/${player}${path}`, { ...body(), note: note.input.value });
      await refresh();
    });
  }

  /** @param {string} initial */
  function productFields(initial) {
    const product = el("input", { required: true, value: initial, autocomplete: "off" });
    const inGame = el("input", { type: "checkbox" });
    const known = el("datalist", { id: "products" }, ...products.map((value) => el("option", { value })));
    product.setAttribute("list", known.id);
    return { product, inGame, fields: [field("Product", product), known, field("The game's own code grants this product", inGame)] };
  }

  return {
    grant() {
      const { product, inGame, fields } = productFields("");
      const args = el("input", { autocomplete: "off" });
      const once = freshName();
      fields.push(field("Arguments", args, 'Only if the product takes any, such as {"amount": 50}'));
      ask(`Grant to player ${player}`, "It is stored now, and reaches the player even if they are offline.", fields, "Grant", "/grants", () => ({
        once,
        product: product.value.trim(),
        in_game: inGame.checked,
        args: JSON.parse(args.value.trim() || "null"),
      }));
    },

    /** Under the receipt's own name and product, so that Roblox's retry is a replay.
     * @param {{ name: string, product: string }} deferred */
    grantByHand(deferred) {
      const { product, inGame, fields } = productFields(deferred.product);
      const explanation = "This settles the purchase, so Roblox's retry will give nothing more. You may give another product in its place.";
      ask(`Grant ${deferred.name} by hand`, explanation, fields, "Grant", "/grants", () => ({
        once: deferred.name,
        product: deferred.product,
        gives: product.value.trim(),
        in_game: inGame.checked,
      }));
    },

    /** @param {string} name */
    refund(name) {
      const explanation = "This takes the goods back as the product's refund rule says, and cannot be undone. It does not return Robux.";
      ask(`Refund ${name}`, explanation, [], "Refund", "/refunds", () => ({ once: name }));
    },

    /** @param {number} seq */
    redeliver(seq) {
      const once = freshName();
      const explanation = "For a player whose data was wiped. If their data still has this, nothing more is given.";
      ask(`Redeliver entry ${seq}`, explanation, [], "Redeliver", "/redeliveries", () => ({ seq, once }));
    },

    repair() {
      const explanation = "Delivery resumes after the last entry that the player's data can have had.";
      confirm("Repair the cursor", [el("p", { className: "faint" }, explanation)], "Repair", () =>
        call("POST", `/players/${player}/repair`, {}).then(refresh),
      );
    },
  };
}
