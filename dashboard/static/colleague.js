// The page for a holder of ASK_TOKEN, who may not read the status that app.js polls.

import * as ask from "./ask.js";
import * as corpus from "./corpus.js";
import { $ } from "./dom.js";

const POLL_MS = 2000;
const links = [...document.querySelectorAll("nav a")];

function showTab() {
  const open = links.find((link) => link.hash === location.hash) ?? links.at(-1);
  if (!open) return;
  for (const link of links) {
    link.ariaCurrent = link === open ? "page" : null;
    $(`tab-${link.hash.slice(1)}`).hidden = link !== open;
  }
  if (!document.hidden) ({ ask, corpus })[open.hash.slice(1)].update({});
}

addEventListener("hashchange", showTab);
setInterval(showTab, POLL_MS);
showTab();
