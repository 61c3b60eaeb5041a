// Polls api/status and shows it.
import { advice, empty, html, name, note, show, svg, table } from "./dom.js";
import { flows, total } from "./flows.js";
import * as format from "./format.js";

const POLL_MS = 2000, TIMEOUT_MS = 10000, MAX_CLIENTS = 10;
// A reason, client or route below this share of the whole is noise.
const NOTABLE = 0.002;

const SOURCES = {
  none: "no source", override: "override", client_id: "client.id", address: "address", client_rack: "client.rack", proxy_zone: "proxy's zone",
};

const withoutProxy = (s) => s.saved.bytes_per_second + s.remaining.bytes_per_second;

// notable keeps the first of items, which are sorted dearest first, and the others that matter.
const notable = (s, items, cost) => items.filter((item, i) =>
  cost(item).bytes_per_second > (i === 0 ? 0 : NOTABLE * withoutProxy(s)));

function facts(s) {
  const fact = (label, value, kind = "") => html("li", { class: kind }, `${label} `, html("b", {}, value));
  return [
    fact("mode", s.mode, s.mode === "steer" ? "" : "cross"),
    fact("backend", s.backend),
    s.proxy_zone && fact("zone", s.proxy_zone),
    fact("connections", format.count(s.open_connections)),
    fact("up", format.duration((new Date(s.now) - new Date(s.started)) / 1000)),
    s.version && fact("version", s.version),
  ];
}

function bypass(s) {
  if (s.safe_to_stop) return { severity: "local", problem: "Safe to stop.", fix: "No client uses this proxy. Check that none has it as its only bootstrap address." };
  const left = s.broker_connections > 0 ? `Connections to brokers still open through it: ${format.count(s.broker_connections)}.` : "A client used it moments ago, and may be back.";
  return s.mode === "bypass" && { severity: "warning", problem: "Do not stop this proxy yet.", fix: `Clients are being sent straight to the brokers. ${left}` };
}

function findings(s) {
  const refused = s.reloads.error && {
    severity: "error", problem: `The last reload failed. ${s.reloads.error}`, fix: "What was not applied stays as it was. Correct the file and save it again.",
  };
  const hopUnseen = s.traffic.some((route) => !route.proxy_zone) && {
    severity: "warning", problem: "This proxy does not know its own zone, so crossings between it and its clients are not counted.", fix: "Set --zone.",
  };
  return [bypass(s), refused, ...s.findings, hopUnseen].filter(Boolean).map((f) =>
    html("p", { class: `finding ${f.severity}` }, html("b", {}, f.problem), " ", advice(f.fix)));
}

function sparkline(values) {
  if (values.length < 2) return null;
  const top = Math.max(...values, 1), bottom = Math.min(...values, 0);
  const y = (value) => 38 - 34 * (value - bottom) / (top - bottom);
  const line = values.map((value, i) => `${100 * i / (values.length - 1)},${y(value)}`).join(" ");
  return svg("svg", { viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `0,${y(0)} ${line} 100,${y(0)}` }), svg("polyline", { points: line }));
}

function figures(s) {
  const figure = (id, kind, label, value, unit, detail, trend) => html("section", { id, class: kind },
    html("h2", {}, label), html("p", {}, html("strong", {}, value), ` ${unit}`), note(detail), trend && sparkline(trend));
  const money = (id, kind, label, cost, trend) => figure(id, kind, label, format.dollars(cost.dollars_per_month), "a month",
    `${format.rate(cost.bytes_per_second)} · ${format.bytes(cost.total_bytes)} so far`, trend);
  const observing = s.mode !== "steer";
  const possible = s.reasons.find((r) => r.reason === "steering_off");
  const gain = s.saved.bytes_per_second + (observing ? possible.bytes_per_second : 0);
  const direct = withoutProxy(s);
  const verb = gain < 0 ? "more" : "less";
  return [
    observing && money("possible", "local", "Steering would save", possible),
    (!observing || s.saved.bytes_per_second !== 0) && money("saved", s.saved.bytes_per_second < 0 ? "error" : "local",
      s.saved.bytes_per_second < 0 ? "Lost to proxies in the wrong zone" : "Saved", s.saved, s.history.map((p) => p.saved_bytes_per_second)),
    money("remaining", "cross", "Still crossing zones", s.remaining, s.history.map((p) => p.remaining_bytes_per_second)),
    figure("share", "", observing ? "Cross-zone traffic, if steered" : "Cross-zone traffic",
      direct > 0 ? format.percent(Math.abs(gain) / direct) : "–", direct > 0 ? verb : "",
      `than the ${format.dollars(s.saved.dollars_per_month + s.remaining.dollars_per_month)} a month of connecting directly`),
  ];
}

function reasons(s) {
  const list = notable(s, s.reasons, (r) => r);
  if (list.length === 0) return empty("Nothing crosses a zone.");
  return list.map((r) => html("div", { class: "reason", "data-reason": r.reason },
    html("b", {}, r.title), html("b", { class: "number" }, format.dollars(r.dollars_per_month)),
    svg("svg", { "aria-hidden": true }, svg("rect", { height: "100%", width: `${100 * r.bytes_per_second / s.remaining.bytes_per_second}%` })),
    note(advice(r.remedy))));
}

function clients(s) {
  const list = notable(s, s.clients, (c) => c.remaining).slice(0, MAX_CLIENTS);
  if (list.length === 0) return empty("No client sends bytes across zones.");
  return table([
    { title: "Client", kind: "name", cell: (c) => [html("b", {}, name(c.client_id || "(no client.id)")), note([c.address, c.software && [" · ", name(c.software)]])] },
    { title: "Zone", kind: "short", cell: (c) => [name(format.zone(c.zone)), c.zone && note(`by ${SOURCES[c.zone_source]}`)] },
    { title: "Costs a month", kind: "number", cell: (c) => [html("b", {}, format.dollars(c.remaining.dollars_per_month)), note(format.rate(c.remaining.bytes_per_second))] },
    { title: "Reason and remedy", kind: "prose", cell: (c) => [c.title, note(advice(c.remedy))] },
  ], list);
}

const routes = (s) => table([
  { title: "Clients in", cell: (r) => format.zone(r.client_zone) },
  { title: "Proxy in", cell: (r) => format.zone(r.proxy_zone) },
  { title: "Brokers in", cell: (r) => format.zone(r.broker_zone) },
  { title: "To brokers", kind: "number", cell: (r) => format.rate(r.to_broker_bytes_per_second) },
  { title: "To clients", kind: "number", cell: (r) => format.rate(r.to_client_bytes_per_second) },
], s.traffic.toSorted((a, b) => total(b) - total(a)));

const brokers = (s) => s.brokers.length === 0 ? empty("Brokers are learned when the first client connects.") : table([
  { title: "Id", cell: (b) => [String(b.id), !b.live && note("gone")] },
  { title: "Rack", kind: "short", cell: (b) => name(b.rack || "none") },
  { title: "Address", kind: "name", cell: (b) => name(b.address) },
  { title: "Port here", kind: "number", cell: (b) => b.port ? String(b.port) : "–" },
], s.brokers);

const rules = (s) => s.rules.length === 0 ? empty("There are no CIDR rules.") : table([
  { title: "Zone", kind: "short", cell: (r) => [r.zone, r.rack !== r.zone && note(`rack ${r.rack}`)] },
  { title: "Blocks", cell: (r) => [r.blocks.join(", "), r.block_count > r.blocks.length && note(`and ${format.count(r.block_count - r.blocks.length)} more`)] },
], s.rules);

const settings = (o, keys) => keys.filter((key) => o[key]).map((key) => `${key.replace("_", "-")}=${o[key]}`).join(", ");

const overrides = (s) => s.overrides.length > 0 && table([
  { title: "Override for", kind: "name", cell: (o) => settings(o, ["client_id", "source", "topic"]) || "every client" },
  { title: "Sets", cell: (o) => settings(o, ["zone", "mode", "via", "local_rack"]) },
], s.overrides);

function counters(s) {
  const group = (title, counts, label) => html("dl", {}, html("dt", {}, title), html("dd", {},
    Object.entries(counts).filter(([, n]) => n > 0).map(([key, n]) => `${label(key)}: ${format.count(n)}`).join(" · ") || "none"));
  return [
    group("Connections, by source of zone", s.zone_sources, (key) => SOURCES[key]),
    group("Steering", s.events, format.words),
    group("Connections closed by the proxy", s.closes, format.words),
    group("Failed connections", s.failures, format.words),
  ];
}

function render(s) {
  const traffic = (s) => s.traffic.length > 0 ? flows(s.traffic, NOTABLE) : empty("No traffic yet. Point a client's bootstrap address at this proxy.");
  const method = (s) => `Rates are over the last ${format.duration(s.window_seconds)}, at $${s.price_per_gb} a GB for each crossing.`;
  const parts = { facts, findings, figures, flows: traffic, routes, reasons, clients, brokers, rules, overrides, counters, method };
  for (const [id, part] of Object.entries(parts)) show(id, part(s));
  document.querySelector("main").hidden = false;
}

async function poll() {
  try {
    const response = await fetch("api/status", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    render(await response.json());
    document.body.className = "live";
    show("link", "Live");
  } catch (error) {
    document.body.className = "stale";
    show("link", `No answer from the proxy (${error.message}). Trying again.`);
  }
  setTimeout(poll, POLL_MS);
}

poll();
