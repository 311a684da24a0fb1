import { request, why } from "./api.js";
import { $, el, fill, link, pair, setText, span, withCode } from "./dom.js";
import { count, plural } from "./format.js";

// A tag after a backslash is page text.
const TAG = /((?<!\\)\[\/?(?:HLDP_PATH|PERSONA|COGNITIVE_JUMP|CAUSAL_CHAIN|TITLE|CONTENT|THINKING|HEADING_[123]|CODE_BLOCK|QUOTE|CALLOUT|LIST_ITEM|QUALITY_(?:HIGH|MEDIUM))\])/;
const STYLES = { "[TITLE]": "heading", "[HEADIN": "heading", "[LIST_I": "item" };
const owner = () => document.body.dataset.role === "owner";
let seen;
let listed = { query: "", offset: 0, size: 0 };
let searches = 0;
let readings = 0;

export function update({ last_run: run }) {
  if (seen === (run?.id ?? null)) return;
  seen = run?.id ?? null;
  search(listed.query, 0);
}

const marks = (exam) => exam && `${exam.correct} of ${exam.total} right`;

async function search(query, offset) {
  const turn = ++searches;
  setText("found", "Searching…");
  try {
    const found = await request("pages", "POST", { query, offset });
    if (turn !== searches) return;
    const { total, matches, pages, page_size: size } = found;
    listed = { query, offset, size };
    const all = plural(total, "page");
    const none = total ? `Nothing found in ${all}.` : "No pages yet. `sync` or `import` brings them.";
    const part = matches > size ? `; showing ${count(offset + 1)} to ${count(offset + pages.length)}` : "";
    fill($("found"), matches ? `${count(matches)} of ${all}${part}` : withCode(none));
    fill($("results"), pages.map(result));
    $("results").scrollTop = 0;
    $("paging").hidden = matches <= size && !offset;
    $("earlier").ariaDisabled = offset === 0;
    $("later").ariaDisabled = offset + size >= matches;
    fill($("reports"),
      list("Cannot be read", found.total_unreadable, "file", found.unreadable?.map(unreadable)),
      list("Sync problems and redactions", found.total_reports, "page", found.reports?.map(report)));
  } catch (error) {
    if (turn === searches) fill($("found"), withCode(why(error)));
  }
}

const list = (title, total, noun, items) =>
  total > 0 && [el("h3", {}, `${title}: ${plural(total, noun)}`), el("ul", { className: "results" }, items)];

const unreadable = ({ file, error }) =>
  el("li", {}, file, span("aside bad", error.replace(`${file}: `, "")));

const result = ({ identity, title, excerpt, exam }) =>
  el("li", {}, el("button", { type: "button", value: identity, onclick: () => open(identity) },
    span("spread", title || "Untitled", exam && span("muted note", marks(exam))),
    excerpt && span("aside muted", excerpt)));

const report = ({ path, error, lost, redactions }) =>
  el("li", {}, path,
    error && span("aside bad", error),
    lost > 0 && span("aside warn", `${plural(lost, "block")} left out`),
    redactions && span("aside muted", `Redacted: ${redactions}`));

// A link to a source's section, which also works when copied or opened in another tab.
export function sourceLink({ identity, title, heading, text }) {
  const href = `?${new URLSearchParams({ page: identity, section: heading })}#corpus`;
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    location.hash = "corpus";
    open(identity, heading, text);
  }
  return el("a", { href, onclick }, [...new Set([title || "Untitled", heading])].filter(Boolean).join(" › "));
}

const tagged = (hldp) =>
  hldp.split(TAG).map((part, i, parts) => {
    const style = i % 2 ? "tag" : STYLES[parts[i - 1]?.slice(0, 7)];
    return style ? span(style, part) : part;
  });

function facts(page, isSource) {
  const uncounted = page.cut ? "Not counted: the page is too long" : "Known once the model is downloaded";
  return el("dl", { className: "facts" },
    pair("File", page.file),
    !isSource && pair("Tokens", page.tokens ? count(page.tokens) : uncounted),
    pair("Exam", marks(page.exam) ?? "Not asked about in the current model's exam"),
    page.redactions && pair("Redacted", page.redactions),
    page.problems.length > 0 && pair("Sync", page.problems.map((text) => span("aside warn", text))));
}

async function open(identity, heading = "", quote = "") {
  const turn = ++readings;
  fill($("reading"), span("muted", "Reading…"));
  try {
    const page = await request("page", "POST", { identity, heading, quote });
    if (turn !== readings) return;
    // The server counts characters, where a string's indexes count halves of some.
    const characters = [...page.hldp];
    const part = (...range) => tagged(characters.slice(...range).join(""));
    const [from, to] = page.section ?? [0, 0];
    const mark = page.section && el("mark", {}, part(from, to));
    const text = el("pre", { className: "hldp" }, part(0, from), mark, part(to));
    $("reading").replaceChildren(...[
      el("h2", {}, link(page.title || "Untitled", page.url)),
      owner() && facts(page, Boolean(heading || quote)),
      page.cut && span("note muted", "This is one part of a long page."),
      text,
    ].filter(Boolean));
    // The tab may still be hidden, and then nothing has a place yet.
    const placed = new ResizeObserver(() => {
      if (!text.clientHeight) return;
      text.scrollTop = mark.offsetTop - 40;
      text.scrollIntoView({ block: "nearest" });
      placed.disconnect();
    });
    if (mark) placed.observe(text);
  } catch (error) {
    if (turn === readings) fill($("reading"), span("bad", why(error)));
  }
  $("reading").focus({ preventScroll: Boolean($("reading").querySelector("mark")) });
}

$("find").addEventListener("submit", (event) => {
  event.preventDefault();
  search($("query").value.trim(), 0);
});

for (const [id, step] of [["earlier", -1], ["later", 1]]) {
  $(id).addEventListener("click", () => {
    if ($(id).ariaDisabled !== "true") search(listed.query, listed.offset + step * listed.size);
  });
}

const linked = new URLSearchParams(location.search);
if (linked.has("page")) open(linked.get("page"), linked.get("section") ?? "");
