// Draws traffic as ribbons over both hops: from client to proxy, and from proxy to broker.
import { svg } from "./dom.js";
import * as format from "./format.js";

const TOP = 30, RIBBONS = 220, GAP = 14, MIN_NODE = 40;
const phone = matchMedia("(max-width: 600px)");
const size = () => phone.matches ? { width: 340, node: 84, label: 10 } : { width: 720, node: 112, label: 14 };
const COLUMNS = [["client_zone", "Clients"], ["proxy_zone", "Proxy"], ["broker_zone", "Brokers"]];

export const total = (route) => route.to_broker_bytes_per_second + route.to_client_bytes_per_second;

// kindOf says whether a route crosses on one hop. With the proxy's zone unknown, its two ends decide.
function kindOf(route, hop) {
  const [from, to] = route.proxy_zone
    ? [route[COLUMNS[hop][0]], route[COLUMNS[hop + 1][0]]]
    : [route.client_zone, route.broker_zone];
  if (!from || !to) return "unknown";
  return from === to ? "local" : "cross";
}

const sum = (items, value) => items.reduce((n, item) => n + value(item), 0);

function layOut(routes, column, scale) {
  const key = COLUMNS[column][0];
  const x = column * (size().width - size().node) / 2;
  let y = TOP;
  return [...new Set(routes.map((r) => r[key]))].sort().map((zone) => {
    const bytes = sum(routes.filter((r) => r[key] === zone), total);
    const height = Math.max(bytes * scale, MIN_NODE);
    const firstRibbon = y + (height - bytes * scale) / 2;
    const node = { zone, bytes, x, y, height, nextOut: firstRibbon, nextIn: firstRibbon };
    y += height + GAP;
    return node;
  });
}

function ribbons(routes, hop, from, to, scale) {
  const layers = { local: [], unknown: [], cross: [] };
  for (const a of from) for (const b of to) for (const [kind, layer] of Object.entries(layers)) {
    const bytes = sum(routes.filter((r) =>
      r[COLUMNS[hop][0]] === a.zone && r[COLUMNS[hop + 1][0]] === b.zone && kindOf(r, hop) === kind), total);
    if (bytes === 0) continue;
    const height = bytes * scale, x0 = a.x + size().node, x1 = b.x, mid = (x0 + x1) / 2, y0 = a.nextOut, y1 = b.nextIn;
    const shown = Math.max(height, 0.6);
    a.nextOut += height;
    b.nextIn += height;
    layer.push(svg("path", {
      class: kind,
      d: `M${x0} ${y0}C${mid} ${y0} ${mid} ${y1} ${x1} ${y1}v${shown}C${mid} ${y1 + shown} ${mid} ${y0 + shown} ${x0} ${y0 + shown}z`,
    }, svg("title", {}, `${format.zone(a.zone)} and ${format.zone(b.zone)}: ${format.rate(bytes)}`)));
  }
  return Object.values(layers);
}

function box({ zone, bytes, x, y, height }) {
  const label = format.zone(zone), middle = { x: x + size().node / 2, y: y + height / 2 };
  // Zones of one region differ at the end of their names.
  const letters = [...label], short = letters.length > size().label ? `…${letters.slice(1 - size().label).join("")}` : label;
  return svg("g", {},
    svg("title", {}, label),
    svg("rect", { x, y, width: size().node, height, rx: 3 }),
    svg("text", { ...middle, dy: -2, class: "zone" }, short),
    svg("text", { ...middle, dy: 13 }, format.rate(bytes)));
}

// flows leaves out the routes with less than minShare of all bytes.
export function flows(allRoutes, minShare) {
  const least = Math.min(minShare * sum(allRoutes, total), Math.max(...allRoutes.map(total)));
  const routes = allRoutes.filter((route) => total(route) >= least);
  const scale = RIBBONS / sum(routes, total);
  const columns = COLUMNS.map((_, column) => layOut(routes, column, scale));
  const bottomOf = (nodes) => nodes.at(-1).y + nodes.at(-1).height;
  const bottom = Math.max(...columns.map(bottomOf));
  for (const nodes of columns) {
    const shift = (bottom - bottomOf(nodes)) / 2;
    for (const node of nodes) for (const key of ["y", "nextOut", "nextIn"]) node[key] += shift;
  }
  return svg("svg", { viewBox: `-1 0 ${size().width + 2} ${bottom + 2}`, role: "img", "aria-label": "Traffic between zones. A table follows." },
    [0, 1].map((hop) => ribbons(routes, hop, columns[hop], columns[hop + 1], scale)),
    columns.map((nodes, i) => [svg("text", { x: nodes[0].x + size().node / 2, y: 16, class: "column" }, COLUMNS[i][1]), nodes.map(box)]));
}
