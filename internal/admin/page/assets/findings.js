// The banners: what is wrong with this proxy, or easy to overlook.
import { advice, html } from "./dom.js";
import * as format from "./format.js";

const unready = (s) => !s.ready && {
  severity: "error", problem: `This proxy is not ready: ${s.ready_error}.`, fix: "Load balancers send it no new clients, and the figures below may be of past traffic.",
};

function bypass(s) {
  if (s.safe_to_stop) return { severity: "local", problem: "Safe to stop.", fix: "No client uses this proxy. Check that none has it as its only bootstrap address." };
  const left = s.broker_connections > 0 ? `Connections to brokers still open through it: ${format.count(s.broker_connections)}.` : "A client used it moments ago, and may be back.";
  return s.mode === "bypass" && { severity: "warning", problem: "Do not stop this proxy yet.", fix: `Clients are being sent straight to the brokers. ${left}` };
}

const refused = (s) => s.reloads.error && {
  severity: "error", problem: `The last reload failed. ${s.reloads.error}`, fix: "What was not applied stays as it was. Correct the file and save it again.",
};

const needsRestart = (s) => s.reloads.need_restart && {
  severity: "warning", problem: `Changed, but not applied: ${s.reloads.need_restart.join(", ")}.`, fix: "Restart the proxy to apply that.",
};

function canaries(s) {
  const steering = s.overrides.filter((o) => o.mode === "steer").length;
  return s.mode === "observe" && steering > 0 && {
    severity: "warning", problem: "The mode is observe, but some clients are still steered.",
    fix: `Overrides that set \`mode=steer\`: ${format.count(steering)}. Remove them to steer nobody.`,
  };
}

const hopUnseen = (s) => s.traffic.some((route) => !route.proxy_zone) && {
  severity: "warning", problem: "This proxy does not know its own zone, so crossings between it and its clients are not counted.", fix: "Set --zone.",
};

export const findings = (s) => [unready(s), bypass(s), refused(s), needsRestart(s), canaries(s), ...s.findings, hopUnseen(s)].filter(Boolean).map((f) =>
  html("p", { class: `finding ${f.severity}` }, html("b", {}, f.problem), " ", advice(f.fix)));
