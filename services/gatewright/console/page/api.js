// Talks to the console. Events are read with fetch, because EventSource cannot send a token.

const SILENCE_MS = 35000;

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => (value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token")),
};

export const sentence = ({ error, remedy }) => `${error[0].toUpperCase()}${error.slice(1)}. ${remedy}`.trim();

async function open(path, query, signal) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const response = await fetch(`api/v1/${path}?${parameters}`, { headers, signal });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = body.error ? sentence(body) : `The console answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** A reader of one part of a cluster. Each call overtakes the one before, whose answer is dropped. */
export function reader(part, onAnswer, onFailure) {
  let latest;
  return async (cluster, query) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    try {
      onAnswer(await (await open(`clusters/${encodeURIComponent(cluster)}/${part}`, query, signal)).json());
    } catch (error) {
      if (!signal.aborted) onFailure(error.status ? error.message : "The console cannot be reached.");
    }
  };
}

/** Calls onEvent(name, body) until the stream ends or goes silent. */
export async function stream(cluster, stop, onEvent) {
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stop.abort(), SILENCE_MS);
  };
  try {
    heard();
    const text = (await open("events", { cluster }, stop.signal)).body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk; !(chunk = await text.read()).done; heard()) {
      const frames = (unfinished + chunk.value).split("\n\n");
      unfinished = frames.pop();
      for (const [name, data] of frames.map((frame) => frame.split("\n"))) {
        onEvent(name.slice("event: ".length), JSON.parse(data.slice("data: ".length)));
      }
    }
  } finally {
    clearTimeout(timer);
  }
}
