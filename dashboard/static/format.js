export const count = (number) => Math.round(number).toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

export const share = (score) => (score?.total ? score.correct / score.total : null);

export const gibibytes = (bytes) => (bytes / 2 ** 30).toFixed(1);

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return `${Math.max(0, Math.round(seconds))} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

const shown = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (seconds) => format.format(seconds * 1000);
};

export const clock = shown({ timeStyle: "short" });
export const day = shown({ month: "short", day: "numeric" });
export const moment = (seconds) => `${day(seconds)}, ${clock(seconds)}`;

export function changes({ added, changed, removed }) {
  const parts = Object.entries({ added, changed, removed }).filter(([, number]) => number);
  return parts.map(([word, number]) => `${count(number)} ${word}`).join(", ") || "no change";
}
