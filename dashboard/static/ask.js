import { request, why } from "./api.js";
import { $, el, link, setText, span, withCode } from "./dom.js";

const KEPT = 20;
let waiting = false;
let obstacle = "";

export function update({ state, current_model: model }) {
  const running = ["running", "waiting"].includes(state);
  obstacle = !model ? "There is no model yet." : running ? "A run needs the GPU now." : "";
  show();
}

function show() {
  setText("ask-state", waiting ? "Thinking. The first question also loads the model." : obstacle);
  $("send").ariaDisabled = Boolean(waiting || obstacle);
}

function reply({ answer, supported, source }) {
  return [
    answer && el("p", { className: supported ? "answer" : "answer muted" }, answer),
    !supported && el("p", { className: "warn" }, "The pages do not support an answer to this."),
    source && el("p", { className: "note muted" },
      supported ? "Source: " : "Nearest page: ", link(source.title || "Untitled", source.url),
      source.text !== answer && span("aside", `It says: ${source.text}`)),
  ];
}

$("asking").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (waiting || obstacle) return;
  const question = $("question").value;
  waiting = true;
  show();
  const parts = await request("ask", "POST", { question, closed_book: $("closed-book").checked })
    .then(reply, (error) => el("p", { className: "bad" }, withCode(why(error))));
  $("answers").prepend(el("div", { className: "card" }, el("h3", {}, question), parts));
  $("answers").children[KEPT]?.remove();
  $("question").select();
  waiting = false;
  show();
});
