import { act, request } from "./api.js";
import { lossChart, scoreChart } from "./charts.js";
import { $, badge, el, fill, span, withCode } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { changes, duration, moment, percent, plural, share } from "./format.js";

const FIRST_ROWS = 14;
const SHARES = { native: "Native pages", lessons: "Lessons", replay: "General text" };
const canControl = document.body.dataset.controls === "true";
const drawScores = scoreChart($("scores-chart"));
const sides = ["left", "right"].map((id) => ({
  card: $(id),
  select: $(`${id}-run`),
  draw: lossChart($(id).querySelector(".chart")),
  picked: null,
}));

let runs = [];
let showAll = false;
let seen;

export async function update(status) {
  const { run, current_model: model, problems } = status;
  // History is large and changes rarely, so it is fetched on a sign of change, or once a minute.
  const sign = JSON.stringify([
    run?.id, run?.status, status.stage, Boolean(status.step), model?.id, problems, Math.floor(status.now / 60),
  ]);
  if (sign === seen) return;
  runs = await request("history");
  $("no-history").hidden = runs.length > 0;
  $("runs-card").hidden = !runs.length;
  showRows();
  showScores();
  await showChoices();
  seen = sign;
}

function showRows() {
  const shown = showAll ? runs : runs.slice(0, FIRST_ROWS);
  keepingFocus($("runs-title"), () => fill($("runs"), shown.map(row)));
  $("more").hidden = showAll || runs.length <= FIRST_ROWS;
  $("more").textContent = `Show all ${runs.length}`;
}

function row(run) {
  const cell = (className, ...children) => el("td", { className }, ...children);
  const aside = (text, tone = "muted") => text && span(`aside ${tone}`, text);
  const { new: fresh, current } = run.exam?.scores ?? {};
  const [score, before] = [share(fresh?.generated), share(current?.generated)];
  // What a completed run said of the current model was true only at the time.
  const told = run.status === "rejected" ? run.exam?.reason ?? run.message
    : !["promoted", "kept", "unchanged"].includes(run.status) && run.message;
  return el("tr", {},
    cell("when", run.started_at && moment(run.started_at), aside(run.id, "muted id")),
    cell("outcome", badge(run.status), aside(told && withCode(told)),
      aside(run.synced?.error && `Sync failed: ${run.synced.error}`, "bad")),
    cell("", run.corpus && [plural(run.corpus.pages, "page"), aside(changes(run.corpus))]),
    cell("number", score != null && `${percent(score)} right`,
      aside(score != null && before != null && `the one before: ${percent(before)}`)),
    cell("number took", run.updated_at && duration(run.updated_at - run.started_at)),
    cell("model", run.stored && choice(run),
      aside(run.removed_pages && `holds ${plural(run.removed_pages, "removed page")}`, "warn")));
}

function choice(run) {
  if (run.current) return badge("current");
  if (!canControl || run.status === "running") return span("muted", "stored");
  const older = runs.some(({ current, id }) => current && id > run.id);
  const label = run.status === "rejected" ? "Use anyway" : older ? "Roll back" : "Make current";
  const onclick = () => act(() => use(run)).then(() => $("runs-title").focus());
  const button = el("button", { type: "button", onclick, ariaLabel: `${label}: ${run.id}` }, label);
  button.dataset.run = run.id;
  return button;
}

async function use(run) {
  try {
    await request(`runs/${run.id}/use`, "POST");
  } catch (error) {
    const removed = error.body?.removed_pages;
    if (!removed) throw error;
    const pages = plural(removed, "page");
    if (confirm(`This model holds ${pages} since deleted or excluded. Make it current anyway?`)) {
      await request(`runs/${run.id}/use?confirmed=true`, "POST");
    }
  }
}

function showScores() {
  const examined = runs.filter((run) => run.exam?.scores?.new).reverse();
  $("scores-card").hidden = !examined.length;
  if (!examined.length) return;
  const line = (model, kind) =>
    examined.map((run) => share(run.exam.scores[model]?.[kind])).map((s) => s && s * 100);
  const times = examined.map((run) => run.started_at);
  drawScores(times, [line("new", "generated"), line("new", "own"), line("base", "generated")]);
}

async function showChoices() {
  const trained = runs.filter((run) => run.steps);
  // A side shows what the reader picked for it, or else the newest run that is not shown.
  const picks = sides.map(({ picked }) => trained.find(({ id }) => id === picked));
  const others = trained.filter((run) => !picks.includes(run));
  sides.forEach(({ card, select }, i) => {
    const chosen = picks[i] ?? others.shift();
    card.hidden = trained.length <= i;
    fill(select, trained.map(({ id, status }) => el("option", { value: id }, `${id} · ${status}`)));
    select.value = chosen?.id;
  });
  await compare();
}

async function compare() {
  const open = sides.filter(({ card }) => !card.hidden);
  const ids = open.map(({ select }) => select.value);
  const curves = await Promise.all(ids.map((id) => request(`runs/${id}/curve`)));
  if (open.some(({ select }, i) => select.value !== ids[i])) return;
  // One scale for both, or the eye would compare shapes and miss the levels.
  const losses = curves.flatMap((curve) => curve.loss_history);
  const steps = Math.max(...curves.flatMap((curve) => curve.loss_steps));
  open.forEach(({ card, draw }, i) => {
    draw(curves[i], { steps, low: Math.min(...losses), high: Math.max(...losses) });
    fill(card.querySelector(".shares"), shares(runs.find(({ id }) => id === ids[i]).shares));
  });
}

function shares(parts) {
  const present = Object.entries(SHARES).filter(([name]) => parts?.[name]);
  const slice = ([name]) => {
    const node = span(name);
    node.style.flexGrow = parts[name] * 100;
    return node;
  };
  const key = ([name, label]) => el("li", {}, span(`key ${name}`), `${label} ${percent(parts[name])}`);
  return present.length > 0 && [
    el("h3", {}, "Share of tokens"),
    el("div", { className: "slices" }, present.map(slice)),
    el("ul", {}, present.map(key)),
  ];
}

for (const side of sides) {
  side.select.addEventListener("change", () => {
    side.picked = side.select.value;
    act(compare);
  });
}
$("more").addEventListener("click", () => {
  showAll = true;
  showRows();
  $("runs-title").focus({ preventScroll: true });
});
