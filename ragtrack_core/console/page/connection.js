// The link to the server: pictures on demand, numbered commands, and a stop that does not depend on either.

const RETRY_MS = 700, SILENT_MS = 8000, STOP_MS = 3000;
const SLOW_SECONDS = 0.35, QUICK_SECONDS = 0.06, MOST_SHRINK = 4;
const WRONG_TOKEN = 4401, TOO_MANY = 4429;

export const now = () => performance.now() / 1000;

export class Connection {
  #socket;
  #page = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #number = 0;
  #waiting = new Map();
  #askedAt = 0;
  #shrink = 1;
  #timer;

  // on.state gets "live", "lost", "locked" or "full".
  constructor(on) {
    this.on = on;
    this.token = sessionStorage.getItem("token") ?? "";
    this.open(decodeURIComponent(location.hash.slice(1)) || this.token);
    history.replaceState(null, "", location.pathname);
  }

  open(token = this.token) {
    this.#abandon();
    sessionStorage.setItem("token", (this.token = token));
    const socket = (this.#socket = new WebSocket(new URL("live", location.href).href.replace(/^http/, "ws")));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      socket.send(JSON.stringify({ token, page: this.#page }));
      this.#askForNews();
    };
    socket.onmessage = ({ data }) => (typeof data === "string" ? this.#answer(JSON.parse(data)) : this.#news(data));
    socket.onclose = ({ code }) => this.#lose({ [WRONG_TOKEN]: "locked", [TOO_MANY]: "full" }[code] ?? "lost");
    this.#expectNews();
  }

  // Resolves to the problem, which is empty if there is none. A command is never kept for later.
  send(command, onFindings) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return Promise.resolve("There is no connection.");
    const number = ++this.#number;
    this.#socket.send(JSON.stringify({ ...command, number }));
    return new Promise((resolve) => this.#waiting.set(number, { resolve, onFindings }));
  }

  // Tries until the tracker has confirmed.
  async stop(onFailure) {
    const body = () => JSON.stringify({ token: this.token, page: this.#page, number: ++this.#number });
    for (;;) {
      try {
        const reply = await fetch("stop", { method: "POST", body: body(), signal: AbortSignal.timeout(STOP_MS) });
        if (reply.ok) return;
        onFailure(await reply.text());
      } catch {
        onFailure("there is no connection");
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS / 2));
    }
  }

  #answer(message) {
    const waiting = this.#waiting.get(message.number);
    if (message.candidates) return waiting?.onFindings(message);
    this.#waiting.delete(message.number);
    waiting?.resolve(message.problem);
  }

  async #news(data) {
    const socket = this.#socket, receivedAt = now();
    let end = 4 + new DataView(data).getUint32(0);
    const { frame, problems, waited } = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
    if (frame) {
      // The clocks need not agree: the picture was under way for at most this long.
      const travel = receivedAt - this.#askedAt - waited;
      if (travel > SLOW_SECONDS) this.#shrink = Math.min(MOST_SHRINK, 2 * this.#shrink);
      if (travel < QUICK_SECONDS) this.#shrink = Math.max(1, this.#shrink / 2);
      frame.takenAt = receivedAt - travel - frame.age;
      frame.pictures = {};
      for (const [camera, length] of Object.entries(frame.lengths)) {
        frame.pictures[camera] = await createImageBitmap(new Blob([data.slice(end, (end += length))])).catch(() => null);
      }
    }
    if (socket !== this.#socket) return;
    this.on.state("live");
    this.on.news(frame, problems);
    this.#expectNews();
    this.#askForNews();
  }

  #askForNews() {
    this.#askedAt = now();
    this.#socket.send(JSON.stringify({ do: "next", shrink: this.#shrink }));
  }

  // A link that has gone dead does not close by itself.
  #expectNews() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#shrink = MOST_SHRINK;
      this.#lose("lost");
    }, SILENT_MS);
  }

  #lose(state) {
    this.#abandon();
    this.on.state(state);
    if (state !== "locked") this.#timer = setTimeout(() => this.open(), RETRY_MS);
  }

  #abandon() {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
    }
    this.#socket = null;
    for (const { resolve } of this.#waiting.values()) resolve("The connection was lost.");
    this.#waiting.clear();
  }
}
