import { action } from "./api.js";
import { lagChart, rowsOf, runsChart } from "./charts.js";
import { code, empty, facts, h, muted, notice, pill, table } from "./dom.js";
import { count, moment, number, relative, span } from "./format.js";

const urgency = ["failing", "behind"];
const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const nounOf = (job) => (job.kind === "event" ? "event" : "row");

export function overviewView(overview) {
  const rank = (job) => (urgency.includes(job.health) ? urgency.indexOf(job.health) : urgency.length);
  const jobs = overview.jobs.toSorted((a, b) => rank(a) - rank(b));
  return [
    summary(overview),
    jobs.map((job) => jobCard(job, overview)),
    !jobs.length && empty("No exports or events", "Add ", code("exports:"), " or ", code("events:"), " to the configuration. It is loaded as soon as it is saved."),
  ];
}

function verdict({ jobs, source_error }) {
  if (source_error) return ["failing", "The source cannot be read"];
  for (const health of [...urgency, "loading", "waiting"]) {
    const n = jobs.filter((job) => job.health === health).length;
    if (n) return [health, `${n} of ${count(jobs.length, "job")} ${n === 1 ? "is" : "are"} ${health}`];
  }
  return jobs.length ? ["healthy", "Every job is healthy"] : ["waiting", "Nothing to run yet"];
}

function summary(overview) {
  const [tone, text] = verdict(overview);
  const known = (figure) => (overview.source_error || !overview.has_log ? "–" : figure);
  return h("section", { class: `card summary ${tone}` }, h("h1", {}, text), facts([
    ["Longest lag", known(span(Math.max(0, ...overview.jobs.map((job) => job.lag_seconds))))],
    ["Tracked tables", known(number(overview.tables.length))],
    ["Rows in the log", known(number(sum(overview.tables, (t) => t.log_rows)))],
    ["Version", known(number(overview.version))],
  ]));
}

function jobCard(job, overview) {
  const path = (task) => `${task}?${new URLSearchParams({ name: job.name })}`;
  return h("section", { class: `card job ${job.health}`, "data-job": job.name },
    h("div", { class: "row" },
      h("h2", {}, job.name), pill(job.health), muted([`${job.kind} to `, code(job.to)]),
      h("div", { class: "row end" },
        job.kind === "export" && action(overview, job.verifying ? "Verifying…" : "Verify", path("verify"), { disabled: job.verifying }),
        action(overview, "Run now", path("run"), { primary: true, disabled: Boolean(job.worker) }))),
    job.why && notice(job.health, "", job.why),
    h("div", { class: "job-body" }, facts([
      ["Behind by", lag(job, overview)],
      ["Schedule", job.every || "by hand"],
      ["Last run", job.runs.length ? relative(job.runs[0].started, overview.now) : "never"],
      ["Next run", next(job, overview.now)],
    ]), runsChart(job.runs, nounOf(job)), lagChart(job.lag)),
    job.verified && verification(job.verified, overview.now),
    job.runs.length > 0 && h("details", { id: `runs ${job.name}` }, h("summary", {}, "Recent runs"), runsTable(job)));
}

function lag(job, overview) {
  if (overview.source_error || !job.started) return "–";
  const messages = job.waiting + job.parked;
  const parts = [
    job.lag_changes && count(job.lag_changes, "change"), messages && count(messages, "message"), job.lag_seconds >= 1 && span(job.lag_seconds),
  ].filter(Boolean);
  return parts.length ? h("a", { href: `#pending?${new URLSearchParams({ name: job.name })}` }, parts.join(", ")) : "nothing";
}

function next(job, now) {
  if (job.worker) return h("span", { title: `on ${job.worker}` }, job.every === "continuous" ? "on each commit" : "running");
  if (!job.due) return "–";
  return new Date(job.due) <= new Date(now) ? "queued" : relative(job.due, now);
}

function verification(run, now) {
  return notice(run.error ? "failing" : "healthy", `Verified ${relative(run.started, now)}`,
    run.error || `${count(run.unchanged, "row")} compared, and none differs.`);
}

function runsTable(job) {
  const figures = job.kind === "event" ? [["Sent", (run) => number(rowsOf(run)), "number"]] : [
    ["Inserted", (run) => number(run.inserted), "number"],
    ["Updated", (run) => number(run.updated), "number"],
    ["Deleted", (run) => number(run.deleted), "number"],
  ];
  return table([
    ["Started", (run) => moment(run.started), "time"],
    ["Took", (run) => span(run.seconds), "number"],
    ...figures,
    ["By", (run) => run.worker, "time"],
    ["Result", (run) => run.error || (run.gaps ? pill("behind", "gap mended") : pill("healthy", "done")), "long"],
  ], job.runs.slice(0, 15));
}
