// The cards with the month's dollars.
import { html, note, svg } from "./dom.js";
import * as format from "./format.js";

function sparkline(values) {
  if (values.length < 2) return null;
  const top = Math.max(...values, 1), bottom = Math.min(...values, 0);
  const y = (value) => 38 - 34 * (value - bottom) / (top - bottom);
  const line = values.map((value, i) => `${100 * i / (values.length - 1)},${y(value)}`).join(" ");
  return svg("svg", { viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `0,${y(0)} ${line} 100,${y(0)}` }), svg("polyline", { points: line }));
}

const figure = (id, kind, label, value, unit, detail, trend) => html("section", { id, class: kind, "data-key": id },
  html("h2", {}, label), html("p", {}, html("strong", {}, value), ` ${unit}`), note(detail), trend && sparkline(trend));

export function figures(s) {
  // With no traffic, a zero would read as good news.
  const money = (id, kind, label, cost, trend, more = "") => s.traffic.length === 0
    ? figure(id, "", label, "–", "", "No traffic to measure")
    : figure(id, kind, label, format.dollars(cost.dollars_per_month), "a month", `${format.rate(cost.bytes_per_second)} · ${format.bytes(cost.total_bytes)} so far${more}`, trend);
  const gain = (id, label, lossLabel, cost, trend, more) => cost.dollars_per_month <= -0.005
    ? money(id, "error", lossLabel, { ...cost, dollars_per_month: -cost.dollars_per_month, bytes_per_second: -cost.bytes_per_second, total_bytes: -cost.total_bytes }, trend)
    : money(id, "local", label, cost, trend, more);
  const observing = s.mode !== "steer", cut = (observing ? s.forecast : s.saved).bytes_per_second;
  const direct = s.saved.bytes_per_second + s.remaining.bytes_per_second;
  const estimated = s.estimated.bytes_per_second > 0 ? ` · ${format.dollars(s.estimated.dollars_per_month)} of it is an estimate` : "";
  return [
    observing && gain("possible", "Steering would save", "Steering would cost", s.forecast),
    (!observing || Math.abs(s.saved.dollars_per_month) >= 0.005) &&
      gain("saved", "Saved", "Added by the proxy", s.saved, s.history.map((p) => p.saved_bytes_per_second), estimated),
    money("remaining", "cross", "Still crossing zones", s.remaining, s.history.map((p) => p.remaining_bytes_per_second)),
    s.unknown.bytes_per_second > 0 && money("unknown", "unknown", "Zone unknown: at most", s.unknown),
    direct > 0 && figure("share", "", observing ? "Cross-zone traffic, if steered" : "Cross-zone traffic", format.percent(Math.abs(cut) / direct), cut < 0 ? "more" : "less",
      `than the ${format.dollars(s.saved.dollars_per_month + s.remaining.dollars_per_month)} a month of connecting directly`),
  ];
}
