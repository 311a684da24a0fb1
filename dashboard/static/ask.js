// The conversation. It lives in the tab's session storage, so it survives a reload and no more.

import { request, send, why } from "./api.js";
import { sourceLink } from "./corpus.js";
import { $, el, fill, link, setText, span, withCode } from "./dom.js";
import { clock, duration, moment, plural } from "./format.js";
import { showUnanswered } from "./unanswered.js";

const KEPT = 30;
let turns = JSON.parse(sessionStorage.getItem("conversation") ?? "[]");
const cards = new WeakMap();
let asking = null;

function save() {
  turns = turns.slice(-KEPT);
  sessionStorage.setItem("conversation", JSON.stringify(turns));
  $("new-conversation").hidden = !turns.length;
  while ($("answers").children.length > turns.length) $("answers").firstChild.remove();
}

export async function update() {
  try {
    showReadiness(await request("ask"));
    if (document.body.dataset.role === "owner") await showUnanswered();
  } catch (error) {
    fill($("ask-state"), span("note bad", why(error)));
  }
}

function showReadiness({ notices, has_model: trained, next_run: next, synced_at: synced, keep_days: days }) {
  if ($("closed-book").checked && !trained) {
    const first = next ? `. The first run starts on ${moment(next)}` : "";
    notices.push({ text: `There is no model to answer from memory yet${first}` });
  }
  const now = Date.now() / 1000;
  const end = (until) => (until > now ? `, until about ${clock(until)}.` : ".");
  fill($("ask-state"), notices.map(({ text, until }) => span("note warn", withCode(text + end(until)))));
  const age = now - synced < 60 ? "under a minute" : duration(now - synced);
  setText("freshness", synced ? `Pages as of ${moment(synced)}, ${age} ago.` : "Pages as they are on disk now.");
  setText("kept", days
    ? `The owner sees refused questions and answers marked wrong, without names, for ${plural(days, "day")}.`
    : "No question is stored.");
}

function source(found, shown) {
  return el("li", {}, sourceLink(found), found.url && [" · ", link("Notion", found.url)],
    !shown.includes(found.text) && el("details", {}, el("summary", {}, "It says"), span("quote", found.text)));
}

function wrongForm(turn) {
  if (turn.marked) return span("note good", "Marked wrong. The owner will see it.");
  const note = el("input", { type: "text", maxLength: 1000, ariaLabel: "What is wrong?", placeholder: "What is wrong? (optional)" });
  const refusal = span("note bad");
  async function onsubmit(event) {
    event.preventDefault();
    const { question, answer, sources } = turn.answer;
    try {
      await request("wrong", "POST", { question, answer, note: note.value, pages: sources.map((each) => each.identity) });
      turn.marked = true;
      save();
      draw(turn);
    } catch (error) {
      refusal.textContent = why(error);
    }
  }
  return el("details", { className: "note muted wrong" }, el("summary", {}, "This is wrong"),
    el("form", { className: "query", onsubmit }, note, el("button", { type: "submit" }, "Send")), refusal);
}

function draw(turn) {
  if (!cards.has(turn)) cards.set(turn, $("answers").appendChild(el("div", { className: "card" })));
  const { answer, text, caveat, error, ahead } = turn;
  const memory = answer ? answer.kind === "memory" : turn.closedBook;
  const progress = ahead ? `Waiting behind ${plural(ahead, "question")}…` : "Working on it…";
  cards.get(turn).ariaBusy = !answer && !error;
  cards.get(turn).replaceChildren(...[
    el("h3", {}, turn.question, memory && span("badge paused", "From memory")),
    text && el("p", { className: "reply" }, text),
    !text && !answer && !error && el("p", { className: "muted" }, progress),
    caveat && el("p", { className: answer.supported ? "note muted" : "warn" }, caveat),
    error && el("p", { className: "bad" }, withCode(error), " ",
      el("button", { type: "button", onclick: () => retry(turn) }, "Ask again")),
    answer?.sources.length > 0 && el("div", { className: "note muted" },
      "Sources",
      el("ol", { className: "sources" }, answer.sources.map((found) => source(found, text)))),
    answer?.answer && answer.kind !== "small talk" && wrongForm(turn),
  ].filter(Boolean));
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

// Questions go one at a time, since each may lean on the answer before it.
async function askNext() {
  const turn = turns.find(({ answer, error }) => !answer && !error);
  if (asking || !turn) return;
  const before = turns.slice(0, turns.indexOf(turn)).filter(({ answer }) => answer);
  const history = before.map(({ question, text }) => [question, text]);
  const fields = { question: turn.question, history, closed_book: turn.closedBook, stream: true };
  asking = new AbortController();
  turn.text = "";
  try {
    for await (const { text = "", waiting, ...last } of events(await send("ask", "POST", fields, asking.signal))) {
      Object.assign(turn, last, { text: turn.text + text, ahead: waiting });
      draw(turn);
    }
    if (!turn.answer) turn.error ??= "The answer was cut off.";
  } catch (error) {
    turn.error = why(error);
  }
  asking = null;
  draw(turn);
  // Leaving the page also breaks the request. That is no failure: it is asked again on return.
  if (leaving) return;
  save();
  askNext();
}

function retry(turn) {
  delete turn.error;
  draw(turn);
  askNext();
}

let leaving = false;
addEventListener("beforeunload", () => { leaving = true; });

$("asking").addEventListener("submit", (event) => {
  event.preventDefault();
  const turn = { question: $("question").value.trim(), closedBook: $("closed-book").checked };
  if (!turn.question) return;
  leaving = false;
  $("question").value = "";
  turns.push(turn);
  draw(turn);
  save();
  cards.get(turn).scrollIntoView({ block: "center" });
  askNext();
});

$("closed-book").addEventListener("change", update);
$("new-conversation").addEventListener("click", () => {
  turns = [];
  asking?.abort();
  save();
  $("question").focus();
});

turns.forEach(draw);
save();
askNext();
