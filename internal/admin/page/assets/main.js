// Polls api/status and shows it.
import { advice, empty, html, name, note, show, svg, table } from "./dom.js";
import { figures } from "./figures.js";
import { findings } from "./findings.js";
import { flows, total } from "./flows.js";
import * as format from "./format.js";
import { clientQuery, clients, names, onClientQuery } from "./payers.js";

const POLL_MS = 2000, TIMEOUT_MS = 5000, MAX_OVERRIDES = 20;
// A reason or route below this share of the whole is noise.
const NOTABLE = 0.002;

function facts(s) {
  const fact = (label, value, kind = "") => html("li", { class: kind }, `${label} `, html("b", {}, value));
  return [
    fact("mode", s.mode, s.mode === "steer" ? "" : "cross"),
    fact("backend", s.backend),
    s.proxy_zone && fact("zone", s.proxy_zone),
    fact("connections", format.count(s.open_connections)),
    fact("up", format.since(s.started, s.now)),
    s.version && fact("version", s.version),
  ];
}

function reasons(s) {
  const crossing = s.remaining.bytes_per_second + s.unknown.bytes_per_second;
  const list = s.reasons.filter((r, i) => r.bytes_per_second > (i === 0 ? 0 : NOTABLE * (crossing + s.saved.bytes_per_second)));
  if (list.length === 0) return empty(s.traffic.length > 0 ? "Nothing crosses a zone." : "No traffic to measure.");
  return list.map((r) => html("div", { class: "reason", "data-key": r.reason },
    html("b", {}, r.title), html("b", { class: "number" }, r.reason === "no_zone" && "up to ", format.dollars(r.dollars_per_month)),
    svg("svg", { "aria-hidden": true }, svg("rect", { height: "100%", width: `${100 * r.bytes_per_second / crossing}%` })),
    note(advice(r.remedy))));
}

function traffic(s) {
  if (s.traffic.length > 0) return flows(s.traffic, NOTABLE);
  return empty(s.ready ? "No traffic yet. Point a client's bootstrap address at this proxy." : "No traffic: the proxy is not ready.");
}

const routes = (s) => table([
  { title: "Clients in", cell: (r) => format.zone(r.client_zone) },
  { title: "Proxy in", cell: (r) => format.zone(r.proxy_zone) },
  { title: "Brokers in", cell: (r) => format.zone(r.broker_zone) },
  { title: "To brokers", kind: "number", cell: (r) => format.rate(r.to_broker_bytes_per_second) },
  { title: "To clients", kind: "number", cell: (r) => format.rate(r.to_client_bytes_per_second) },
], s.traffic.toSorted((a, b) => total(b) - total(a)));

const brokers = (s) => s.brokers.length === 0 ? empty(s.ready ? "Brokers are learned when the first client connects." : "No broker is known.") : table([
  { title: "Id", cell: (b) => [String(b.id), !b.live && note("gone")] },
  { title: "Rack", kind: "label", cell: (b) => name(b.rack || "none") },
  { title: "Address", kind: "name", cell: (b) => name(b.address) },
  { title: "Port here", kind: "number", cell: (b) => b.port ? String(b.port) : "–" },
], s.brokers);

const rules = (s) => s.rules.length === 0 ? empty("There are no CIDR rules.") : table([
  { title: "Zone", kind: "label", cell: (r) => [r.zone, r.rack !== r.zone && note(`rack ${r.rack}`)] },
  { title: "Blocks", kind: "name", cell: (r) => [r.blocks.join(", "), r.block_count > r.blocks.length && note(`and ${format.count(r.block_count - r.blocks.length)} more`)] },
], s.rules);

const settings = (o, keys) => keys.filter((key) => o[key]).map((key) => `${key.replace("_", "-")}=${o[key]}`).join(", ");

const overrides = (s) => s.overrides.length > 0 && [table([
  { title: "Override for", kind: "name", cell: (o) => settings(o, ["client_id", "source", "user", "topic"]) || "every client" },
  { title: "Sets", kind: "name", cell: (o) => settings(o, ["zone", "mode", "via", "local_rack"]) },
], s.overrides.slice(0, MAX_OVERRIDES)), s.overrides.length > MAX_OVERRIDES && note(`and ${format.count(s.overrides.length - MAX_OVERRIDES)} more`)];

function counters(s) {
  const group = (title, counts, label) => html("dl", {}, html("dt", {}, title), html("dd", {},
    Object.entries(counts).filter(([, n]) => n > 0).map(([key, n]) => `${label(key)}: ${format.count(n)}`).join(" · ") || "none"));
  return [
    group("Connections, by source of zone", s.zone_sources, format.source),
    group("Steering", s.events, format.words),
    group("Connections closed by the proxy", s.closes, format.words),
    group("Failed connections", s.failures, format.words),
  ];
}

const method = (s) => `Rates are over the last ${format.duration(s.window_seconds)}, and for clients and names over two minutes at most. ` +
  `Each crossing costs $${s.price_per_gb} a GB.`;

function render(s) {
  const parts = { facts, findings, figures, flows: traffic, routes, reasons, clients, names, brokers, rules, overrides, counters, method };
  for (const [id, part] of Object.entries(parts)) show(id, part(s));
  document.querySelector("main").hidden = false;
}

let answered, timer, latest = 0;

async function poll() {
  clearTimeout(timer);
  const number = ++latest;
  let state, text;
  try {
    const response = await fetch(`api/status?${clientQuery()}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const status = await response.json();
    // A search may have overtaken it.
    if (number === latest) render(status);
    answered = Date.now();
    [state, text] = status.ready ? ["live", "Live"] : ["unready", "Not ready"];
  } catch (error) {
    const age = answered ? ` These figures are ${format.since(answered, Date.now())} old.` : "";
    [state, text] = ["stale", `No answer from the proxy (${error.message}).${age}`];
  }
  if (number !== latest) return;
  document.body.className = state;
  show("link", text);
  timer = setTimeout(poll, POLL_MS);
}

onClientQuery(poll);
poll();
