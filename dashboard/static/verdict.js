// Whether a run's model is better than the one that it challenged, on the same questions.

import { el, span } from "./dom.js";
import { count, moment, percent, share } from "./format.js";

const MODELS = { new: "This model", current: "The one before", best: "Best earlier", base: "Base model" };

function headline({ exam }) {
  if (!exam.passed) return ["bad", "No: it failed its exam"];
  const { new: fresh, current, base } = exam.scores;
  const rival = current ? "the one before" : "the base model";
  const gain = fresh.generated.correct - (current ?? base).generated.correct;
  if (gain === 0) return ["", `Level with ${rival}`];
  if (gain < 0) return ["", `It passed, with ${count(-gain)} fewer right than ${rival}`];
  return ["good", `${count(gain)} more right than ${rival}`];
}

function bars(scores, kind, title) {
  const rows = Object.entries(MODELS).filter(([name]) => scores[name]?.[kind]?.total);
  const row = ([name, label]) => {
    const score = scores[name][kind];
    return el("div", { className: `score ${name}` },
      span("", label),
      el("progress", { value: share(score), ariaLabel: label }),
      span("number", percent(share(score)), span("muted", ` ${score.correct}/${score.total}`)));
  };
  return rows.length ? [el("h3", {}, title), ...rows.map(row)] : [];
}

export function verdict(run) {
  const { scores, reason, worst_pages: worst } = run.exam;
  const [tone, text] = headline(run);
  const [after, before] = [scores.new.general_loss, scores.base?.general_loss];
  const page = ({ title, correct, total }) =>
    el("li", {}, span("title", title), span("number muted", `${correct}/${total}`));
  return [
    el("p", { className: `answer ${tone}` }, text),
    el("p", { className: "muted" }, `Run ${run.id}, of ${moment(run.started_at)}. ${reason ?? ""}`),
    bars(scores, "generated", "Questions made from your pages"),
    bars(scores, "own", "Your own questions"),
    after != null && before != null && el("p", { className: "muted general" },
      `Loss on general text: ${after.toFixed(2)}, against the base model's ${before.toFixed(2)}.`),
    worst.length > 0 && [
      el("h3", {}, "The pages that it knows least"),
      el("ul", { className: "pages" }, worst.map(page)),
    ],
  ].flat();
}
