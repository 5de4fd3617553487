// Signing in, and moving between pages.

import { Problem, call, credentials, remember } from "./api.js";
import { box, button, el, failure, field, form } from "./dom.js";
import { playerPage } from "./player.js";
import { sheetPage } from "./sheet.js";
import { webhooksPage } from "./webhooks.js";

const PAGES = { player: "Players", sheet: "Compensation sheet", webhooks: "Kept webhooks" };

/** @param {string} selector @param {(Node | string)[]} children */
const fill = (selector, ...children) => document.querySelector(selector)?.replaceChildren(...children);

function signIn() {
  const game = el("input", { required: true, autocomplete: "username", value: localStorage.getItem("game") ?? "" });
  const key = el("input", { required: true, type: "password", autocomplete: "current-password" });
  const fields = [el("h2", {}, "Sign in"), field("Game", game), field("Support key", key)];
  const check = async () => {
    const given = { game: game.value.trim(), key: key.value.trim() };
    await call("GET", "/about", undefined, given);
    localStorage.setItem("game", given.game);
    remember(given);
    await show();
  };
  fill("nav");
  fill("#account");
  fill("main", box("card narrow", form("stack", fields, "Sign in", check)));
  (game.value ? key : game).focus();
}

function signOut() {
  remember(null);
  signIn();
}

async function show() {
  const signedIn = credentials();
  if (!signedIn) return signIn();
  try {
    /** @type {{ key: string, products: string[] }} */
    const about = await call("GET", "/about");
    const [asked, id] = location.hash.slice(1).split("/");
    const page = Object.hasOwn(PAGES, asked) ? asked : "player";
    const links = Object.entries(PAGES).map(([name, title]) =>
      el("a", { href: `#${name}`, ariaCurrent: name === page ? "page" : null }, title),
    );
    fill("nav", ...links);
    fill("#account", el("span", { className: "faint" }, `${signedIn.game} · ${about.key}`), button("Sign out", signOut));
    fill("main", page === "sheet" ? sheetPage() : page === "webhooks" ? webhooksPage() : playerPage(about.products, id));
    document.querySelector("input")?.focus();
  } catch (error) {
    if (error instanceof Problem && [401, 403, 404].includes(error.status)) return signOut();
    fill("main", failure(error));
  }
}

addEventListener("hashchange", show);
await show();
