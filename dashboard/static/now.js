import { lossChart } from "./charts.js";
import { $, badge, el, fill, pair, setText, span, withCode } from "./dom.js";
import { changes, clock, count, duration, gibibytes, moment, plural } from "./format.js";
import { verdict } from "./verdict.js";

const ORIGINS = { rolled_back: "you rolled back to it", chosen: "chosen by you" };
const drawLoss = lossChart($("loss-chart"));

export function update(status) {
  const first = !status.run && status.state === "idle";
  $("welcome").hidden = !first;
  $("hero").hidden = first;
  $("nights").hidden = $("verdict-card").hidden = !status.run;
  if ($("first-run") && status.next_run) {
    setText("first-run", `the first run is on ${moment(status.next_run)}`);
  }
  showHero(status);
  showTraining(status);
  showVerdict(status);
  showFacts(status);
}

function showHero(status) {
  const { state, stage, progress, daemon, headline, eta_seconds: eta, next_run: next, now } = status;
  setText("headline", headline.title);
  fill($("detail"), withCode(headline.detail));
  $("light").className = `light tone-${headline.tone}`;

  const running = state === "running";
  const [big, small] =
    eta != null ? [`${duration(eta)} left`, `Training ends at about ${clock(now + eta)}`]
    : state === "waiting" && daemon.retry_at
      ? [`Next attempt in ${duration(daemon.retry_at - now)}`, `At ${clock(daemon.retry_at)}`]
    : state === "waiting" ? ["", `The window closes at ${clock(daemon.until)}`]
    : next && !running ? [`Next run in ${duration(next - now)}`, moment(next)]
    : ["", ""];
  setText("eta", big);
  setText("eta-clock", small);

  const unfinished = status.unfinished?.checkpoint && status.step;
  const stepping = running ? stage === "training" : unfinished;
  const [done, total] = stepping ? [status.step, status.total_steps] : [progress?.done, progress?.total];
  $("progress").hidden = !running && !unfinished;
  if (total) $("progress").value = (done ?? 0) / total;
  else $("progress").removeAttribute("value");

  $("stages").hidden = !running || headline.kind === "finishing";
  const items = [...$("stages").children];
  const at = stage === "export" ? items.length
    : items.findIndex((item) => item.dataset.stages.split(" ").includes(stage));
  const synced = status.run?.synced && !status.run.synced.error;
  items.forEach((item, i) => {
    item.className = i >= at ? "" : item.dataset.stages === "sync" && !synced ? "skipped" : "done";
    item.ariaCurrent = i === at ? "step" : null;
  });
}

function showTraining(status) {
  const { loss_history: losses, gpu } = status;
  $("training").hidden = !losses.length;
  if (!losses.length) return;
  const live = status.run.status === "running";
  setText("loss-of", live ? "" : `in the run of ${moment(status.run.started_at)}`);
  $("loss-chart").ariaLabel = `Loss curve, from ${losses[0]} to ${losses.at(-1)}`;
  drawLoss(status, { steps: status.total_steps });
  const tile = (name, value, format, unit) =>
    value != null && pair(name, format(value), unit && span("unit", unit));
  fill($("tiles"),
    tile("Loss", status.loss, (loss) => loss.toFixed(3)),
    tile("Speed", status.tokens_per_second, count, " tokens/s"),
    tile("Learning rate", status.learning_rate, (rate) => (rate ? rate.toExponential(1) : "0")),
    tile("Elapsed", status.elapsed_seconds, duration),
    gpu ? [
      tile("GPU memory", gpu.memory_used, gibibytes, ` of ${gibibytes(gpu.memory_total)} GiB`),
      tile("GPU use", gpu.utilization, count, "%"),
      tile("GPU temperature", gpu.temperature, count, " °C"),
    ] : tile("Device", status.run.device, (device) => device.toUpperCase()));
}

function showVerdict({ run, last_run: last, newer_run: newer, current_model: current }) {
  const examined = [run, last, newer, current].find((each) => each?.exam?.scores?.new);
  const why = current ? "The current model took no exam." : "The first exam will tell.";
  fill($("verdict"), examined ? verdict(examined) : el("p", { className: "muted" }, why));
}

function showFacts(status) {
  const { run, last_run: last, current_model: model, next_run: next, mirror, daemon, gpu } = status;
  const aside = (text) => text && span("aside muted", text);
  const corpus = run?.corpus ?? last?.corpus;
  const unscheduled = daemon.paused ? "When you resume" : "None is scheduled";
  fill($("facts"),
    pair("Current model", model?.id ?? "None yet",
      aside(model?.model_name), aside(ORIGINS[status.model?.origin])),
    last && pair("Last run", badge(last.status), last.updated_at && ` ${moment(last.updated_at)}`),
    pair("Next run", next ? moment(next) : unscheduled,
      aside(next && `${daemon.cron} in ${daemon.timezone}`)),
    mirror.synced_at && pair("Last sync", moment(mirror.synced_at)),
    corpus && pair("Corpus", plural(corpus.pages, "page"), aside(changes(corpus))),
    run?.status === "running" && pair("Machine", run.host, aside(gpu?.name)),
    run?.validation && pair("Held-out loss", run.validation.loss.toFixed(3)),
    run?.notes.length > 0 && pair("Notes", run.notes.map((note) => span("note", note))));
}
