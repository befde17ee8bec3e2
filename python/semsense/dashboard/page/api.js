// Questions to the server. The token is kept for this origin alone; a cookie would go to every port.

const TIMEOUT_MS = 15_000;

export const keepToken = (escaped) => localStorage.setItem("token", escaped);

const given = location.search.match(/[?&]token=(.*)/);
if (given) {
  keepToken(given[1]);
  history.replaceState(null, "", location.pathname + location.hash);
}

export class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

async function request(path, query, options) {
  const token = localStorage.getItem("token");
  const asked = new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? "") !== ""));
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`${path}?${asked}`, { headers, cache: "no-store", ...options });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export async function get(path, query = {}) {
  return (await request(path, query, { signal: AbortSignal.timeout(TIMEOUT_MS) })).json();
}

export const post = (path, body) => request(path, {}, { method: "POST", body: JSON.stringify(body) });

export const blob = async (path, query) => (await request(path, query)).blob();

export async function download(query, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await blob("export", query));
  link.download = `${name}.${query.format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Runs a job one at a time. Calls that come meanwhile become a single one, afterwards.
export function inTurn(job) {
  let [busy, again] = [false, false];
  return async () => {
    again = true;
    if (busy) return;
    busy = true;
    try {
      while (again) {
        again = false;
        await job();
      }
    } finally {
      busy = false;
    }
  };
}
