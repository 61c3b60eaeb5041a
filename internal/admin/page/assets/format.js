const format = (value, options) => value.toLocaleString("en-US", options);

export const count = (n) => format(n);

export function dollars(amount) {
  if (amount !== 0 && Math.abs(amount) < 0.005) return "< $0.01";
  const digits = Math.abs(amount) < 10 && amount !== 0 ? 2 : 0;
  return format(amount, { style: "currency", currency: "USD", minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(n), 1)) / 10), units.length - 1);
  const scaled = n / 1024 ** power;
  return `${format(scaled, { maximumFractionDigits: power > 0 && Math.abs(scaled) < 100 ? 1 : 0 })} ${units[power]}`;
}

export const rate = (bytesPerSecond) => `${bytes(bytesPerSecond)}/s`;

export const percent = (share) => format(share, { style: "percent" });

export function duration(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return format(Math.round(seconds / size), { style: "unit", unit, unitDisplay: "long" });
}

export const zone = (name) => name || "unknown";

export const words = (label) => label.replaceAll("_", " ");

export const since = (time, now) => duration((new Date(now) - new Date(time)) / 1000);

export const source = (key) =>
  ({ none: "no source", client_id: "client.id", client_rack: "client.rack", proxy_zone: "proxy's zone" })[key] ?? key;
