// Polls the status, and hands it to the open tab.

import { act, request } from "./api.js";
import { $, el, fill, setText, withCode } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { moment, percent } from "./format.js";

const POLL_MS = 2000;
const REFUSAL_MS = 15000;
const canControl = document.body.dataset.controls === "true";
const links = [...document.querySelectorAll("nav a")];
const modules = new Map(
  await Promise.all(links.map(async (link) => [link, await import(`./${link.hash.slice(1)}.js`)])),
);

let status = null;
let lost = null;
let refusal = null;
let timer;
let polls = 0;

async function poll() {
  clearTimeout(timer);
  const turn = ++polls;
  try {
    const fresh = await request("status");
    if (turn !== polls) return;
    [status, lost] = [fresh, null];
    await showTab();
  } catch (error) {
    if (turn !== polls) return;
    lost = error;
  }
  showProblems();
  showControls();
  // A tab in the background only keeps its title fresh.
  if (turn === polls) timer = setTimeout(poll, document.hidden ? 15 * POLL_MS : POLL_MS);
}

async function showTab() {
  const open = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === open ? "page" : null;
    $(`tab-${link.hash.slice(1)}`).hidden = link !== open;
  }
  if (status && !document.hidden) await modules.get(open).update(status);
}

function showProblems() {
  const problems = [...(status?.problems ?? [])];
  if (refusal && Date.now() - refusal.at < REFUSAL_MS) {
    problems.unshift({ level: "error", title: "That did not work", cause: refusal.cause });
  }
  if (lost) {
    problems.unshift({
      level: "error",
      title: lost.body ? "The status cannot be read" : "The server is not answering",
      cause: status && `What you see is stale: it dates from ${moment(status.now)}.`,
      advice: lost.body?.error ?? "If the daemon is gone, start it with `hldp-agent serve`.",
    });
  }
  const box = ({ kind, level, title, cause, advice }) =>
    el("div", { className: `problem ${level}` },
      el("h2", {}, title),
      cause && el("p", { className: "cause" }, cause),
      advice && el("p", { className: "muted" }, withCode(advice)),
      kind === "removed" && canControl && el("button",
        { type: "button", className: "small", onclick: forgetRemoved }, "Delete these models"));
  keepingFocus($("run") ?? links[0], () => fill($("problems"), problems.map(box)));
  document.body.classList.toggle("stale", Boolean(lost));
  const training = status?.stage === "training" && status.step && status.total_steps;
  const failing = problems.some(({ level }) => level === "error");
  const mark = failing ? "⚠ " : training ? `${percent(status.step / status.total_steps)} · ` : "";
  document.title = `${mark}hldp-agent`;
}

function showControls() {
  if (!$("run") || !status) return;
  $("run").hidden = $("pause").hidden = false;
  // aria-disabled, unlike disabled, lets a button keep the keyboard's focus.
  $("run").ariaDisabled = Boolean(lost || status.daemon.paused || status.state === "running");
  $("pause").ariaDisabled = Boolean(lost);
  $("fresh").ariaDisabled = Boolean(lost || status.state === "running");
  setText("pause", status.daemon.paused ? "Resume" : "Pause");
}

function forgetRemoved() {
  const current = status.current_model?.id in status.removed_pages;
  const cost = current ? " One is the current model, so there will be none until the next run." : "";
  if (confirm(`Delete these models and their exports for good?${cost}`)) {
    act(() => request("removed/forget", "POST"));
  }
}

function button(id, path, confirmed = () => true) {
  $(id)?.addEventListener("click", () => {
    if ($(id).ariaDisabled !== "true" && confirmed()) act(() => request(path(), "POST"));
  });
}

if (!canControl) $("fresh")?.remove();
button("run", () => "run");
button("fresh", () => "run?fresh=true", () =>
  !status.unfinished?.checkpoint || confirm("Abandon the unfinished run, and delete its checkpoints?"));
button("pause", () => (status.daemon.paused ? "resume" : "pause"));
addEventListener("acted", ({ detail }) => {
  refusal = detail && { cause: detail, at: Date.now() };
  poll();
});
addEventListener("hashchange", () => showTab().finally(poll));
document.addEventListener("visibilitychange", poll);
poll();
