"use strict";
const HEADS_PER_PAGE = 48;
const $ = (id) => document.getElementById(id);
const data = (id) => JSON.parse($(id).textContent);
const [rows, bandMm, timeline, faults] = data("run");

// Text is only ever appended as text, so no name from a bag or a model becomes markup.
function fill(element, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
const side = (head) => (head.decision === "cut" ? "cut" : "left");

function ticks([low, high], count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((times) => times * power >= rough) * power, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(12));
}

// Axes, with what `draw` makes from their two scales behind the grid's labels.
function chart([width, height], title, xs, ys, draw) {
  const [left, top, bottom] = [40, title ? 22 : 6, xs.isPlain ? 6 : 20];
  const x = (v) => left + ((v - xs[0]) / (xs[1] - xs[0])) * (width - left - 16);
  const y = (v) => height - bottom - ((v - ys[0]) / (ys[1] - ys[0])) * (height - top - bottom);
  const box = (kind, x0, x1, y0, y1) =>
    svg("rect", { class: kind, x: x(x0), y: y(y1), width: Math.max(x(x1) - x(x0), 1), height: Math.max(y(y0) - y(y1), 0) });
  const picture = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img" });
  draw({ x, y, box }).forEach((part) => picture.append(part));
  for (const v of ticks(ys, height > 90 ? 4 : 3)) {
    picture.append(
      svg("line", { class: "grid", x1: left, x2: width - 16, y1: y(v), y2: y(v), opacity: 0.6 }),
      svg("text", { x: left - 5, y: y(v) + 4, "text-anchor": "end" }, v));
  }
  for (const v of xs.isPlain ? [] : ticks(xs, width / 80)) {
    picture.append(svg("text", { x: x(v), y: height - 4, "text-anchor": "middle" }, v));
  }
  if (title) picture.append(svg("text", { x: left, y: 13 }, ...title));
  return picture;
}

// The maps run from the first head to the last, whichever way the row lies in the ground frame.
const [, x0 = 0, y0 = 0] = rows[0] ?? [], [, x1 = 1, y1 = 0] = rows.at(-1) ?? [];
const turn = Math.atan2(y1 - y0, x1 - x0), [cos, sin] = [Math.cos(turn), Math.sin(turn)];
const heads = rows.map(([id, x, y, mm, decision]) => (
  { id, mm, decision, along: (x - x0) * cos + (y - y0) * sin, left: (y - y0) * cos - (x - x0) * sin }));

function drawHistogram() {
  const BIN_MM = 10, bins = new Map();
  for (const head of heads.filter((head) => head.mm !== null)) {
    const start = Math.floor(head.mm / BIN_MM) * BIN_MM;
    if (!bins.has(start)) bins.set(start, { cut: 0, left: 0 });
    bins.get(start)[side(head)] += 1;
  }
  const [low, high] = extent([...bins.keys(), ...bandMm]);
  const most = extent([4, ...[...bins.values()].map((bin) => bin.cut + bin.left)])[1];
  const title = ["Heads by diameter in mm, against the band"];
  $("histogram").append(chart([520, 230], title, [low - BIN_MM, high + 2 * BIN_MM], [0, most], ({ box }) => [
    box("band", ...bandMm, 0, most),
    ...[...bins].flatMap(([mm, { cut, left }]) => [
      box("bar cut", mm + 0.5, mm + BIN_MM - 0.5, 0, cut), box("bar left", mm + 0.5, mm + BIN_MM - 0.5, cut, cut + left)]),
  ]));
}

function drawTimelines() {
  const COLORS = ["#1d2621", "#2a6fdb"];
  const end = extent([1, ...timeline.map((bin) => bin[0])])[1];
  const charts = [
    [[1, "Speed"], [2, "advised speed"], "km/h"],
    [[3, "Sharpness"], "% of this camera's norm"],
    [[4, "Frame age"], [5, "time to process it here"], "ms, by seconds into the run"],
  ];
  for (const parts of charts) {
    const series = parts.slice(0, -1).map(([column, name], i) => (
      { name, color: COLORS[i], points: timeline.filter((bin) => bin[column] !== null).map((bin) => [bin[0], bin[column]]) }));
    const ys = extent([0, 1, ...series.flatMap(({ points }) => points.map((point) => point[1] * 1.05))]);
    const shown = series.filter(({ points }, i) => i === 0 || points.length);
    const title = [...shown.map(({ name, color }) => svg("tspan", { fill: color, "font-weight": 600 }, `${name}, `)), parts.at(-1)];
    $("timelines").append(chart([1184, 130], title, [0, end], ys, ({ x, y, box }) => [
      ...faults.map((fault) => fill(box("shade", fault.start_s, Math.min(fault.end_s, end), ...ys), {}, [svg("title", {}, fault.kind)])),
      ...shown.map(({ color, points }) =>
        svg("polyline", { fill: "none", stroke: color, "stroke-width": 1.3, points: points.map(([t, v]) => `${x(t)},${y(v)}`).join(" ") })),
    ]));
  }
}

function drawField() {
  const canvas = $("field"), [alongs, lefts] = [extent(heads.map((h) => h.along)), extent(heads.map((h) => h.left))];
  const [length, breadth] = [alongs, lefts].map(([low, high]) => high - low + 0.5);
  const scale = Math.min((canvas.width - 12) / length, 400 / breadth, 220);
  canvas.height = Math.max(40, breadth * scale + 12);
  const place = (head) => [6 + (head.along - alongs[0] + 0.25) * scale, canvas.height / 2 - (head.left - (lefts[0] + lefts[1]) / 2) * scale];
  const pen = canvas.getContext("2d");
  for (const head of heads) {
    pen.fillStyle = head.decision === "cut" ? "#2f9e48" : "#e09b1a";
    pen.beginPath();
    pen.arc(...place(head), Math.max(2, ((head.mm ?? 60) / 2000) * scale), 0, 2 * Math.PI);
    pen.fill();
  }
  canvas.onclick = ({ offsetX, offsetY }) => {
    const zoom = canvas.width / canvas.clientWidth;
    const away = (head) => Math.hypot(place(head)[0] - offsetX * zoom, place(head)[1] - offsetY * zoom);
    location.hash = `head-${heads.reduce((best, head) => (away(head) < away(best) ? head : best)).id}`;
  };
}

// To scale, but a long gap, such as a filter leaves, is shortened.
function strip(shown) {
  const PX_PER_M = 220, lefts = extent(shown.map((head) => head.left));
  const isOneRow = lefts[1] - lefts[0] < 1;
  let x = 0.15 * PX_PER_M;
  const marks = shown.map((head, i) => {
    if (i > 0) x += Math.min(Math.abs(head.along - shown[i - 1].along), 1) * PX_PER_M;
    const y = (0.15 + (isOneRow ? lefts[1] - head.left : 0)) * PX_PER_M;
    return svg("a", { href: `#head-${head.id}` },
      svg("circle", { class: `head ${side(head)}`, cx: x, cy: y, r: ((head.mm ?? 60) / 2000) * PX_PER_M }),
      svg("text", { x, y: y + 4 }, head.id));
  });
  return svg("svg", { width: x + 0.15 * PX_PER_M, height: (0.3 + (isOneRow ? lefts[1] - lefts[0] : 0)) * PX_PER_M }, ...marks);
}

function history(head, readings) {
  const ys = extent([head.mm - 8, head.mm + 8, ...readings.map(([mm]) => mm)]).map((mm, end) => mm + (end ? 4 : -4));
  const within = (mm) => Math.min(Math.max(mm, ys[0]), ys[1]);
  const xs = Object.assign([-1, readings.length], { isPlain: true });
  return chart([184, 64], null, xs, ys, ({ x, y, box }) => [
    box("band", ...xs, ...bandMm.map(within)),
    svg("line", { x1: x(xs[0]), x2: x(xs[1]), y1: y(head.mm), y2: y(head.mm), stroke: "var(--color)", "stroke-width": 2 }),
    ...readings.flatMap(([mm, sd], i) => [
      svg("line", { x1: x(i), x2: x(i), y1: y(within(mm - 2 * sd)), y2: y(within(mm + 2 * sd)), stroke: "#9aa59e" }),
      svg("circle", { cx: x(i), cy: y(mm), r: 1.8 })]),
  ]);
}

function card(head) {
  const { verdict, reason, size, views, visible, seen_s, history_mm, picture } = data(`details-${head.id}`);
  const seen = `${views} views from ${seen_s.toFixed(1)} s${visible === null ? "" : `, ${Math.round(visible * 100)}% visible`}`;
  return html("figure", { id: `card-${head.id}`, class: side(head) },
    picture ? html("img", { alt: `Head ${head.id}, with its fitted outline`, src: picture }) : "",
    head.mm !== null && history_mm.length ? history(head, history_mm) : "",
    html("figcaption", {}, html("b", {}, `${head.id}: ${verdict}`), html("span", {}, size), html("span", {}, reason), html("span", { class: "aside" }, seen)));
}

let page = 0;
const filtered = () => heads.filter((head) => [head.decision, ""].includes($("filter").value));
function showPage(wanted) {
  const all = filtered(), last = Math.max(Math.ceil(all.length / HEADS_PER_PAGE) - 1, 0);
  page = Math.min(Math.max(wanted, 0), last);
  const first = page * HEADS_PER_PAGE, shown = all.slice(first, first + HEADS_PER_PAGE);
  $("place").textContent = all.length ? `${first + 1} to ${first + shown.length} of ${all.length}` : "no heads";
  [$("earlier").disabled, $("later").disabled] = [page === 0, page === last];
  $("strip").replaceChildren(shown.length ? strip(shown) : "");
  $("heads").replaceChildren(...shown.map(card));
}

// A head in another row has an id too, so this goes to the next one that is listed.
function followLink() {
  const [, id] = location.hash.match(/^#head-(\d+)$/) ?? [];
  const head = id && (heads.find((head) => head.id >= +id) ?? heads.at(-1));
  if (!head) return showPage(page);
  if (!filtered().includes(head)) $("filter").value = "";
  showPage(Math.floor(filtered().indexOf(head) / HEADS_PER_PAGE));
  $(`card-${head.id}`).classList.add("chosen");
  $(`card-${head.id}`).scrollIntoView({ block: "nearest" });
}

drawHistogram();
drawTimelines();
if (heads.length) drawField();
$("filter").append(...[...new Set(heads.map((head) => head.decision))].sort().map((name) => html("option", {}, name)));
$("filter").onchange = () => showPage(0);
$("earlier").onclick = () => showPage(page - 1);
$("later").onclick = () => showPage(page + 1);
$("wanted").onchange = () => (location.hash = `head-${$("wanted").value}`);
onhashchange = followLink;
followLink();
