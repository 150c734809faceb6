import { h, svg } from "./dom.js";
import { clock, count, moment, span } from "./format.js";

const width = 400, height = 60, slots = 40;

export const rowsOf = (run) => run.inserted + run.updated + run.deleted;

function figure(title, peak, [from, to], shapes) {
  return h("figure", {},
    h("figcaption", {}, h("span", {}, title), h("span", {}, peak)),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${peak}` }, shapes),
    h("div", { class: "axis" }, h("span", {}, from && clock(from)), h("span", {}, to && clock(to))));
}

// Heights follow the square root, so that a first load does not flatten every later run.
export function runsChart(newestFirst, noun) {
  const runs = newestFirst.slice(0, slots).reverse();
  const peak = Math.max(0, ...runs.map(rowsOf)), step = width / Math.max(runs.length, slots / 2);
  const bars = runs.map((run, i) => {
    const size = run.error ? height : Math.max(3, height * Math.sqrt(rowsOf(run) / (peak || 1)));
    const tone = run.error ? "failing" : rowsOf(run) ? "" : "quiet";
    return svg("rect", { class: `bar ${tone}`, x: width - (runs.length - i) * step + 2, y: height - size, width: step - 2, height: size, rx: 1 },
      svg("title", {}, `${moment(run.started)}: ${run.error || count(rowsOf(run), noun)}`));
  });
  const ends = [runs.length >= slots / 2 && runs[0].started, runs.at(-1)?.started];
  const failed = runs.filter((run) => run.error).length;
  const caption = [peak && `up to ${count(peak, noun)}`, failed && `${failed} failed`].filter(Boolean).join(", ");
  return figure("Runs", caption || (runs.length ? "nothing to send" : "none yet"), ends, bars);
}

export function lagChart(samples) {
  if (samples.length < 2) return figure("Lag", "not measured yet", [], []);
  const peak = Math.max(...samples.map((sample) => sample.seconds));
  const first = new Date(samples[0].at), last = new Date(samples.at(-1).at);
  const points = samples.map((sample) =>
    `${(width * (new Date(sample.at) - first)) / (last - first)},${height - 1 - ((height - 3) * sample.seconds) / Math.max(peak, 1)}`).join(" ");
  return figure("Lag", `up to ${span(peak)}`, [first, last], [
    svg("polygon", { class: "area", points: `0,${height} ${points} ${width},${height}` }),
    svg("polyline", { class: "line", points }),
  ]);
}
