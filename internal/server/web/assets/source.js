// The views of what is tracked: entities and tables.
import { request } from "./api.js";
import { card, code, empty, h, heading, muted, pill, table } from "./dom.js";
import { bytes, number } from "./format.js";

const shownFields = 12;

export async function entitiesView() {
  const entities = (await request("entities")).toSorted((a, b) => b.nodes.length - a.nodes.length);
  return [
    heading("Entities", "A change to a tracked table sends the record that it belongs to."),
    h("div", { class: "forest" }, entities.map((root) => card(h("h2", {}, root.name), h("ul", { class: "tree" }, branch(root))))),
    !entities.length && empty("No entities", "Add ", code("tables:"), " or ", code("entities:"), " to the configuration."),
  ];
}

function branch(node) {
  const more = node.fields.length - shownFields;
  return h("li", {},
    h("div", { class: `node ${node.tracked ? "tracked" : ""}` },
      h("div", { class: "row" },
        h("strong", {}, node.table || "query"),
        muted(node.role === "root" ? "root" : `${node.role} “${node.name}”`),
        node.tracked ? pill("tracked") : pill("", "not tracked")),
      node.on.length > 0 && h("p", {}, "on ", code(node.on.join(", "))),
      node.fields.length > 0 && h("p", {}, node.fields.slice(0, shownFields).join(", "), more > 0 && ` and ${more} more`),
      node.untrackable && h("p", {}, node.untrackable)),
    node.nodes.length > 0 && h("ul", {}, node.nodes.map(branch)));
}

export function tablesView({ tables, source_error, has_log }) {
  const about = heading("Tracked tables", "What the change log holds for each table, and who needs it.");
  if (source_error) return about;
  if (!has_log) return [about, empty("The source is a remote feed", "It has no change log here.")];
  if (!tables.length) return [about, empty("No table is tracked", "Run ", code("tidemark enable"), " to start.")];
  return [about, card(table([
    ["Table", (t) => h("strong", {}, t.table)],
    ["Rows", (t) => number(t.table_rows), "number"],
    ["Size", (t) => bytes(t.table_bytes), "number"],
    ["Log rows", (t) => number(t.log_rows), "number"],
    ["Log size", (t) => bytes(t.log_bytes), "number"],
    ["Oldest version", (t) => number(t.min_valid_version), "number"],
    ["Needed by", (t) => t.needed_by?.join(", ")],
    ["State", (t) => (t.problem ? [pill("failing", "not logging"), " ", t.problem] : pill("healthy", "logging")), "long"],
  ], tables))];
}
