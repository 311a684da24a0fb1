const PATIENCE_MS = 8000;

// Local storage belongs to one origin, while a cookie would go to every port of the host.
export const signIn = (token) => localStorage.setItem("token", token);
export const signOut = () => localStorage.removeItem("token");
export const signedIn = () => localStorage.getItem("token") !== null;

function credentials() {
  if (!signedIn()) return {};
  // A header holds bytes, and a token may hold any character.
  const bytes = new TextEncoder().encode(localStorage.getItem("token"));
  return { Authorization: `Bearer ${String.fromCharCode(...bytes)}` };
}

export async function send(path, method, fields, signal) {
  // Built from the origin, because fetch refuses a page address that holds a password.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const headers = { ...credentials(), ...(fields && { "Content-Type": "application/json" }) };
  const response = await fetch(url, { method, signal, headers, body: fields && JSON.stringify(fields) });
  if (response.ok) return response;
  const body = await response.json();
  throw Object.assign(new Error(body.error), { body, status: response.status });
}

export async function request(path, method = "GET", fields = null) {
  const signal = method === "GET" ? AbortSignal.timeout(PATIENCE_MS) : undefined;
  return (await send(path, method, fields, signal)).json();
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
