// The owner's list of refused questions and wrong answers.

import { request, why } from "./api.js";
import { $, el, setText, span } from "./dom.js";
import { moment, plural } from "./format.js";

let shown = new Map();

export const showUnanswered = async () => show(await request("feedback"));

// A row that has not changed stays in place, with whatever is being typed into it.
function show(rows) {
  const keyed = rows.map((row) => [`${row.id} ${row.expected}`, row]);
  const next = new Map(keyed.map(([key, row]) => [key, shown.get(key) ?? item(row)]));
  for (const [key, node] of shown) if (!next.has(key)) node.remove();
  for (const [key, row] of keyed.reverse()) {
    if (!shown.has(key)) $("unanswered").prepend(next.get(key));
    describe(next.get(key).firstChild, row);
  }
  shown = next;
  $("unanswered-card").hidden = !rows.length;
  setText("unanswered-count", plural(rows.length, "question"));
}

function describe(node, { question, answer, wrong, note, times, at, expected }) {
  const kind = expected ? ["kept", "In the exam"] : wrong ? ["failed", "Marked wrong"] : ["paused", "Refused"];
  const fresh = el("div", {},
    el("p", {}, el("strong", {}, question), span(`badge ${kind[0]}`, kind[1])),
    answer && span("aside quote", `The answer was: ${answer}`),
    note && span("aside", `The colleague says: ${note}`),
    expected && span("aside", `Right answer: ${expected}`),
    span("aside muted", `${plural(times, "time")}, last on ${moment(at)}`));
  if (!node.isEqualNode(fresh)) node.replaceWith(fresh);
}

function item({ id, expected }) {
  const refusal = span("note bad");
  const change = (...call) => request(...call).then(show, (error) => { refusal.textContent = why(error); });
  const answer = el("input", { type: "text", required: true, maxLength: 1000, ariaLabel: "The right answer", placeholder: "The right answer, in a few words" });
  function onsubmit(event) {
    event.preventDefault();
    change(`feedback/${id}/exam`, "POST", { answer: answer.value });
  }
  return el("li", {}, el("div"),
    el("form", { className: "query", onsubmit },
      !expected && [answer, el("button", { type: "submit" }, "Add to the exam")],
      el("button", { type: "button", onclick: () => change(`feedback/${id}`, "DELETE") }, "Delete")),
    refusal);
}
