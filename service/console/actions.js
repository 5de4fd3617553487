// What support can do for one player. Each asks first, and is safe to send twice.

import { call, freshName } from "./api.js";
import { confirm, el, field, noteField } from "./dom.js";

const POLICIES = [
  ["", "Follow the game's own rule"],
  ["clamp", "Take back what is left"],
  ["debt", "Take it all back, below zero if need be"],
  ["record", "Leave them with the player"],
];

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

    /** @param {{ name: string, product: string, reason: string }} deferred */
    grantByHand(deferred) {
      if (deferred.reason === "mismatch") {
        const explanation = "Something else was granted under this purchase's name. This lets that stand for it, and gives nothing more.";
        return ask(`Settle ${deferred.name}`, explanation, [], "Settle", "/settlements", () => ({ once: deferred.name }));
      }
      const { product, inGame, fields } = productFields(deferred.product);
      const explanation = "This settles the purchase, so Roblox's retry will give nothing more. You may give another product in its place.";
      ask(`Grant ${deferred.name} by hand`, explanation, fields, "Grant", "/settlements", () => ({
        once: deferred.name,
        gives: product.value.trim(),
        in_game: inGame.checked,
      }));
    },

    /** @param {string} name @param {boolean} [takesBack] it follows a refund that left the goods */
    refund(name, takesBack = false) {
      const offered = POLICIES.filter(([value]) => !takesBack || ["clamp", "debt"].includes(value));
      const policy = el("select", {}, ...offered.map(([value, label]) => el("option", { value }, label)));
      const outlook = el("p", { role: "status" });
      const body = () => ({ once: name, policy: policy.value || undefined });
      const preview = async () => {
        const asked = policy.value;
        outlook.textContent = "Finding out what this would take…";
        const words = await call("POST", `/players/${player}/refunds`, { ...body(), dry_run: true }).then(
          (answer) => answer.summary,
          (error) => error.message,
        );
        if (asked === policy.value) outlook.textContent = words;
      };
      policy.addEventListener("change", preview);
      const explanation = "A refund cannot be undone. It does not return Robux.";
      ask(`Refund ${name}`, explanation, [field("The goods", policy), outlook], "Refund", "/refunds", body);
      void preview();
    },

    /** @param {number} seq @param {boolean} isWaitingRefund */
    dismiss(seq, isWaitingRefund) {
      const explanation = isWaitingRefund
        ? "This withdraws the refund, which has taken nothing. It can be asked for again."
        : "This gives it up for good: it is not tried again, and the player never gets it.";
      ask(`Dismiss entry ${seq}`, explanation, [], "Dismiss", "/dismissals", () => ({ seq }));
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
