// The views of single records: pending, past and parked.
import { action, request } from "./api.js";
import { card, choice, code, empty, h, heading, muted, notice, pill, search, table } from "./dom.js";
import { moment, number } from "./format.js";

// listing shows a list from the server, or why there is none.
async function listing(path, columns, whenEmpty) {
  try {
    const { rows, more, warning } = await request(path);
    return [
      warning && notice("failing", "", warning),
      rows.length ? card(table(columns, rows), more && h("p", { class: "muted" }, `There are more than these ${number(rows.length)}.`)) : whenEmpty,
    ];
  } catch (error) {
    return notice("failing", "", error.message);
  }
}

export async function pendingView(overview, query) {
  const about = heading("Pending records", "What the next run sends, and which tables’ changes cause it.");
  const names = overview.jobs.map((job) => job.name);
  if (!names.length) return [about, empty("No exports or events", "Nothing reads the log on a schedule.")];
  const name = query.get("name") ?? names[0];
  return [about, search("pending", "Refresh", choice("Job", "name", names, name)),
    await listing(`pending?${new URLSearchParams({ name })}`, [
      ["Entity", (p) => [p.entity, p.company && muted(` (${p.company})`)]],
      ["Key", (p) => (p.key ? code(p.key) : muted("every record"))],
      ["Sends", (p) => [pill(p.op), p.parked && [" ", pill("failing", "parked")]]],
      ["Because of", (p) => p.because?.join(", "), "long"],
    ], empty("Nothing is pending", `${name} has every committed change.`))];
}

export async function historyView(overview, query) {
  const about = heading("History", "Who changed what, newest first: a table’s last 24 hours or, given a key, the whole of one record.");
  const tables = await request("history/tables");
  if (!tables.length) return [about, empty("No table keeps history", "Add ", code("history: true"), " to a table in the configuration, and run ", code("tidemark enable"), ".")];
  const chosen = tables.find((t) => t.table === query.get("table")) ?? tables[0];
  const asked = new URLSearchParams({ table: chosen.table });
  const fields = chosen.key.map((column) => {
    const name = `key.${column}`, value = (chosen.table === query.get("table") && query.get(name)) || "";
    if (value) asked.append("key", `${column}=${value}`);
    return h("label", {}, column, h("input", { name, value, placeholder: "any" }));
  });
  const picker = choice("Table", "table", tables.map((t) => t.table), chosen.table);
  picker.addEventListener("input", () => fields.forEach((field) => field.remove()));
  const value = (tag, text) => (text == null ? muted("–") : h(tag, {}, text));
  return [about, search("history", "Show", picker, fields),
    await listing(`history?${asked}`, [
      ["When", (c) => moment(c.at), "time"],
      ["User", (c) => c.user || muted("–")],
      ["Key", (c) => code(c.key)],
      ["Change", (c) => pill(c.op)],
      ["Field", (c) => [c.field, c.gap && h("p", {}, c.gap)]],
      ["Old", (c) => value("del", c.old), "long"],
      ["New", (c) => value("ins", c.new), "long"],
    ], empty("No changes", asked.has("key") ? "That record has not changed since its history began." : "Nothing has changed in the last 24 hours."))];
}

export async function parkedView(overview) {
  const retry = (label, fields, options) => action(overview, label, `parked/retry?${new URLSearchParams(fields)}`, options);
  return [
    h("div", { class: "row" }, heading("Parked events", "Messages that their receiver did not accept."),
      h("div", { class: "row end" }, overview.jobs.filter((job) => job.parked).map((job) => retry(`Retry all of ${job.name}`, { name: job.name }, { primary: true })))),
    await listing("parked", [
      ["Parked", (m) => moment(m.at), "time"],
      ["Event", (m) => m.name],
      ["Record", (m) => (m.op ? [pill(m.op), " ", code(m.key)] : `a batch of ${number(m.events)}`)],
      ["Message", (m) => code(m.id)],
      ["Why", (m) => m.error, "long"],
      ["", (m) => retry("Retry", { name: m.name, id: m.id })],
    ], empty("Nothing is parked", "A message that keeps failing waits here until it is retried.")),
  ];
}
