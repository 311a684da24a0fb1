// Signs in, removes what this reader may not use, and starts the page.

import { request, signedIn, signIn, signOut, why } from "./api.js";
import { $, setText } from "./dom.js";

const WATCHING = ["#now", "#history"];
const ASKING = ["#corpus", "#ask"];

const address = new URL(location);
if (address.searchParams.has("token")) {
  signIn(address.searchParams.get("token"));
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

async function findRole() {
  try {
    return (await request("role")).role;
  } catch (error) {
    const refused = error.status === 401 && signedIn();
    setText("sign-in-error", refused ? "That token is not valid, or no longer." : why(error));
    if (!refused) return "visitor";
    signOut();
    return findRole();
  }
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn($("token").value.trim());
  location.reload();
});

const role = await findRole();
document.body.dataset.role = role;
$("sign-in").hidden = role !== "visitor";
if (role !== "owner") {
  document.body.dataset.controls = "false";
  $("controls").replaceChildren();
  for (const link of document.querySelectorAll("nav a")) {
    if (!(role === "colleague" ? ASKING : WATCHING).includes(link.hash)) link.remove();
  }
}
await import(role === "colleague" ? "./colleague.js" : "./app.js");
