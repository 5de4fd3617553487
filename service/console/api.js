// The key is kept for this tab only, and is sent nowhere but to the service that served the page.

/** @typedef {{ game: string, key: string }} Credentials */

export class Problem extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @returns {Credentials | null} */
export function credentials() {
  return JSON.parse(sessionStorage.getItem("grantonce") ?? "null");
}

/** @param {Credentials | null} value */
export function remember(value) {
  sessionStorage.setItem("grantonce", JSON.stringify(value));
}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function call(method, path, body, as = credentials()) {
  const response = await fetch(`v1/games/${encodeURIComponent(as?.game ?? "")}${path}`, {
    method,
    headers: { authorization: `Bearer ${as?.key}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Problem(0, "The service cannot be reached. Trying again is safe.");
  });
  const answer = await response.json().catch(() => ({ message: `The service answered ${response.status}` }));
  if (!response.ok) {
    throw new Problem(response.status, answer.message + (response.status >= 500 ? ". Trying again is safe." : ""));
  }
  return answer;
}

/** A name for one confirmation, so that sending it twice grants once. */
export function freshName() {
  const digits = [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => byte.toString(16).padStart(2, "0"));
  return `support:${digits.join("")}`;
}
