const PATIENCE_MS = 8000;

export async function request(path, method = "GET", fields = null) {
  // Built from the origin, because fetch refuses a page address that holds a password.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const signal = method === "GET" ? AbortSignal.timeout(PATIENCE_MS) : undefined;
  const json = fields && { body: JSON.stringify(fields), headers: { "Content-Type": "application/json" } };
  const response = await fetch(url, { method, signal, ...json });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { body });
  return body;
}

export const why = (error) => (error.body ? error.message : "The server did not answer.");

// Runs a button's action, and tells the page to refresh and to show any refusal.
export async function act(action) {
  let refusal = null;
  try {
    await action();
  } catch (error) {
    refusal = why(error);
  }
  dispatchEvent(new CustomEvent("acted", { detail: refusal }));
}
