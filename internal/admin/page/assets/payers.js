// Lists who pays: a page of the clients, and the topics, groups and users if they are counted.
import { advice, empty, html, name, note, table } from "./dom.js";
import * as format from "./format.js";

const PAGE = 15, MAX_NAMES = 10;

const WAYS = { left: "Left alone", hint: "Hinted", route: "Routed", local_leaders: "Local leaders" };

const form = document.getElementById("client-query");
let offset = 0;

export const clientQuery = () => new URLSearchParams({ search: form.search.value, sort: form.sort.value, offset, limit: PAGE });

export function onClientQuery(changed) {
  const go = (to) => { offset = Math.max(to, 0); changed(); };
  form.addEventListener("input", () => go(0));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.previous.addEventListener("click", () => go(offset - PAGE));
  form.next.addEventListener("click", () => go(offset + PAGE));
}

const amount = (cost, prefix = "") => [html("b", {}, prefix + format.dollars(cost.dollars_per_month)), note(format.rate(cost.bytes_per_second))];

const past = (cost) => note(`${format.bytes(cost.total_bytes)} in all`);

const BILL = [
  { title: "Saves a month", kind: "number", cell: (b) => b.ended ? past(b.saved) : amount(b.saved) },
  {
    title: "Costs a month", kind: "number",
    cell: (b) => b.ended ? past(b.remaining) : b.unknown.bytes_per_second > b.remaining.bytes_per_second ? amount(b.unknown, "up to ") : amount(b.remaining),
  },
];

export function clients(s) {
  // Clients may have gone since this page was asked for.
  if (s.clients.length === 0) offset = Math.max(Math.ceil(s.client_count / PAGE) - 1, 0) * PAGE;
  form.previous.disabled = offset === 0;
  form.next.disabled = offset + PAGE >= s.client_count;
  form.range.value = s.clients.length > 0 ? `${offset + 1}–${offset + s.clients.length} of ${format.count(s.client_count)}` : "";
  if (s.clients.length === 0) return empty(form.search.value ? "No client matches." : "No client has connected in the last ten minutes.");
  const detail = (label, text) => text && [` · ${label}`, name(text)];
  return table([
    {
      title: "Client", kind: "name wide",
      cell: (c) => [html("b", {}, name(c.client_id || "(no client.id)")), note([c.address, detail("", c.software), detail("group ", c.group), detail("user ", c.user)])],
    },
    { title: "Zone", kind: "label", cell: (c) => [name(format.zone(c.zone)), c.zone && note(`by ${format.source(c.zone_source)}`)] },
    { title: "Way", kind: "short", cell: (c) => c.ended ? ["Ended", note(`${format.since(c.last_active, s.now)} ago`)] : WAYS[c.way] },
    ...BILL,
    { title: "Why bytes cross", kind: "prose wide", cell: (c) => !c.ended && (isNegligible(c) ? note("Next to none do.") : [c.title, note(advice(c.remedy))]) },
  ], s.clients, (c) => ({ "data-key": `${c.address} ${c.client_id}`, class: c.ended ? "ended" : "" }));
}

const isNegligible = (c) => c.remaining.bytes_per_second + c.unknown.bytes_per_second <= c.saved.bytes_per_second / 100;

export const names = (s) => [["Topic", s.topics], ["Group", s.groups], ["User", s.users]].filter(([, list]) => list.length > 0).map(([title, list]) =>
  html("section", { id: `${title.toLowerCase()}s`, "data-key": title },
    html("h2", {}, `${title}s`),
    table([{ title, kind: "name wide", cell: (n) => name(n.name) }, ...BILL], list.slice(0, MAX_NAMES), (n) => ({ "data-key": n.name })),
    list.length > MAX_NAMES && note(`and ${format.count(list.length - MAX_NAMES)} more in the JSON`)));
