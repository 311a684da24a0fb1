import { request, why } from "./api.js";
import { $, el, fill, link, pair, setText, span, withCode } from "./dom.js";
import { count, plural } from "./format.js";

// A tag after a backslash is page text.
const TAG = /((?<!\\)\[\/?(?:HLDP_PATH|PERSONA|COGNITIVE_JUMP|CAUSAL_CHAIN|TITLE|CONTENT|THINKING|HEADING_[123]|CODE_BLOCK|QUOTE|CALLOUT|LIST_ITEM|QUALITY_(?:HIGH|MEDIUM))\])/;
let seen;

export function update({ last_run: run }) {
  if (seen === (run?.id ?? null)) return;
  seen = run?.id ?? null;
  search();
}

const marks = (exam) => exam && `${exam.correct} of ${exam.total} right`;

async function search() {
  const query = $("query").value.trim();
  setText("found", "Searching…");
  try {
    const { total, pages, reports, total_reports: reported } = await request("pages", "POST", { query });
    const all = plural(total, "page");
    const none = total ? `Nothing found in ${all}.` : "No pages yet. `sync` or `import` brings them.";
    fill($("found"), pages.length ? `${count(pages.length)} of ${all}` : withCode(none));
    fill($("results"), pages.map(result));
    fill($("reports"), reported > 0 && [
      el("h3", {}, `Sync problems and redactions: ${plural(reported, "page")}`),
      el("ul", { className: "results" }, reports.map(report)),
    ]);
  } catch (error) {
    fill($("found"), withCode(why(error)));
  }
}

const result = ({ identity, title, excerpt, exam }) =>
  el("li", {}, el("button", { type: "button", value: identity, onclick: () => open(identity) },
    span("spread", title || "Untitled", exam && span("muted note", marks(exam))),
    excerpt && span("aside muted", excerpt)));

const report = ({ path, error, lost, redactions }) =>
  el("li", {}, path,
    error && span("aside bad", error),
    lost > 0 && span("aside warn", `${plural(lost, "block")} left out`),
    redactions && span("aside muted", `Redacted: ${redactions}`));

async function open(identity) {
  fill($("reading"), span("muted", "Reading…"));
  try {
    const page = await request("page", "POST", { identity });
    const uncounted = page.cut ? "Not counted: the page is too long" : "Known once the model is downloaded";
    fill($("reading"),
      el("h2", {}, link(page.title || "Untitled", page.url)),
      el("dl", { className: "facts" },
        pair("File", page.file),
        pair("Tokens", page.tokens ? count(page.tokens) : uncounted),
        pair("Exam", marks(page.exam) ?? "Not asked about in the current model's exam"),
        page.redactions && pair("Redacted", page.redactions),
        page.problems.length > 0 && pair("Sync", page.problems.map((text) => span("aside warn", text)))),
      el("pre", { className: "hldp" },
        page.hldp.split(TAG).map((part, i) => (i % 2 ? span("tag", part) : part)),
        page.cut && span("muted", "\n… The file holds the rest.")));
  } catch (error) {
    fill($("reading"), span("bad", why(error)));
  }
  $("reading").focus();
}

$("find").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
