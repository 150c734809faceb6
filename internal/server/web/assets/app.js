import { request } from "./api.js";
import { notice, present } from "./dom.js";
import { clock, moment } from "./format.js";
import { overviewView } from "./overview.js";
import { historyView, parkedView, pendingView } from "./records.js";
import { entitiesView, tablesView } from "./source.js";

const views = new Map(Object.entries({
  overview: overviewView, entities: entitiesView, pending: pendingView, tables: tablesView, history: historyView, parked: parkedView,
}));
// The other views cost the source a query, so they are drawn only on request.
const live = ["overview", "tables", "parked"];
const pollMilliseconds = 3000;
const byId = (id) => document.getElementById(id);
const show = (id, ...content) => byId(id).replaceChildren(...present(content));

let overview, drawings = 0;

function route() {
  const [name, query] = location.hash.slice(1).split("?");
  return { name: views.has(name) ? name : "overview", query: new URLSearchParams(query) };
}

async function draw() {
  const { name, query } = route(), drawing = ++drawings;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (!overview) return;
  let content;
  try {
    content = await views.get(name)(overview, query);
  } catch (error) {
    content = notice("failing", "", error.message);
  }
  if (drawing !== drawings) return;
  const open = [...document.querySelectorAll("details[open]")].map((details) => details.id), focused = document.activeElement.id;
  show("view", content);
  byId("view").dataset.view = name;
  for (const id of open) byId(id)?.setAttribute("open", "");
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function drawFrame() {
  const failing = overview.source_error || overview.jobs.some((job) => job.health === "failing");
  const parked = overview.jobs.reduce((total, job) => total + job.parked, 0);
  document.title = failing ? "Failing · tidemark" : "tidemark";
  Object.assign(byId("parked-count"), { textContent: parked, hidden: !parked });
  show("source", overview.source);
  show("footer", `Updated at ${clock(overview.now)} by ${overview.worker}. The configuration was loaded at ${moment(overview.loaded)}.`);
  show("alerts",
    overview.source_error && notice("failing", "The source cannot be read.", overview.source_error),
    overview.config_error && notice("behind", "The changed configuration is refused, and the earlier one stays in force.", overview.config_error));
}

async function refresh() {
  const first = !overview;
  try {
    overview = await request("overview");
  } catch (error) {
    document.title = "No answer · tidemark";
    show("alerts", notice("failing", first ? "tidemark does not answer." : `tidemark does not answer. This is how things stood at ${clock(overview.now)}.`, error.message));
    return;
  }
  drawFrame();
  // Drawing again would drop text that is being selected.
  if (first || (live.includes(route().name) && getSelection().isCollapsed)) await draw();
}

async function poll() {
  await refresh();
  setTimeout(poll, document.hidden ? 10 * pollMilliseconds : pollMilliseconds);
}

addEventListener("hashchange", draw);
addEventListener("acted", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
poll();
