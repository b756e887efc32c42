// The cameras' pictures with their boxes, and tapping and dragging on them.

import { now } from "./connection.js";

const STALE_SECONDS = 1, HELD_SECONDS = 15, TAP_PIXELS = 8;
const NAMES = { rgb: "Colour", thermal: "Thermal" };
const colour = (state) => getComputedStyle(document.documentElement).getPropertyValue(`--${state}`) || "#fff";

export class Views {
  #live;
  #held;
  #stroke;
  #everSeen = new Set();

  // on.hold gets a frame, on.release nothing, and on.choose a frame and its point or box.
  constructor(on) {
    this.on = on;
    for (const canvas of document.querySelectorAll("canvas")) {
      canvas.onpointerdown = (event) => this.#press(canvas, event);
      canvas.onpointermove = (event) => this.#drag(canvas, event);
      canvas.onpointerup = (event) => this.#lift(canvas, event);
      canvas.onpointercancel = () => this.release();
    }
    setInterval(() => this.#mark(), 100);
  }

  get isHeld() {
    return Boolean(this.#held);
  }

  get isStale() {
    return !this.#live || now() - this.#live.takenAt > STALE_SECONDS;
  }

  show(frame) {
    this.#live = frame;
    Object.keys(frame.pictures).forEach((camera) => this.#everSeen.add(camera));
    this.#draw();
  }

  hold() {
    if (this.#held || !this.#live) return;
    this.#held = { frame: this.#live, since: now() };
    this.on.hold(this.#live);
    this.#draw();
  }

  release() {
    this.#held = this.#stroke = null;
    this.on.release();
    this.#draw();
  }

  #place(canvas, event) {
    const { left, top, width, height } = canvas.getBoundingClientRect(), size = this.#held.frame.size;
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    return shares.map((share, axis) => Math.min(Math.max(share, 0), 1) * size[axis]);
  }

  #press(canvas, event) {
    if (!event.isPrimary || event.button) return;
    this.hold();
    if (!this.#held) return;
    canvas.setPointerCapture(event.pointerId);
    this.#stroke = { from: this.#place(canvas, event), pressedAt: [event.clientX, event.clientY] };
  }

  #drag(canvas, event) {
    if (!this.#stroke || !event.isPrimary) return;
    const { from, pressedAt } = this.#stroke, to = this.#place(canvas, event);
    if (!this.#stroke.box && Math.hypot(event.clientX - pressedAt[0], event.clientY - pressedAt[1]) < TAP_PIXELS) return;
    this.#stroke.box = [...from.map((at, axis) => Math.min(at, to[axis])), ...from.map((at, axis) => Math.abs(at - to[axis]))];
    this.#draw();
  }

  #lift(canvas, event) {
    if (!this.#stroke || !event.isPrimary) return;
    this.#drag(canvas, event);
    const { from, box } = this.#stroke, frame = this.#held.frame;
    this.release();
    this.on.choose(frame, box ? { box } : { point: from });
  }

  #draw() {
    const frame = this.#held?.frame ?? this.#live;
    if (!frame) return;
    const [width, height] = frame.size;
    for (const [camera, name] of Object.entries(NAMES)) {
      const figure = document.getElementById(camera), canvas = figure.querySelector("canvas"), picture = frame.pictures[camera];
      figure.hidden = this.#everSeen.size > 0 && !this.#everSeen.has(camera);
      figure.querySelector("figcaption").textContent = picture ? name : `${name}: not in use`;
      canvas.style.setProperty("--aspect", width / height);
      canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
      canvas.height = Math.max(1, Math.round((canvas.width * height) / width));
      const pen = canvas.getContext("2d"), scale = canvas.width / width;
      if (picture) pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
      pen.lineWidth = 2 * devicePixelRatio;
      pen.font = `bold ${13 * devicePixelRatio}px system-ui, sans-serif`;
      const marks = frame.targets.filter(({ state }) => state !== "lost");
      for (const { box, state, id } of [...marks, ...(this.#stroke?.box ? [this.#stroke] : [])]) {
        const [x, y, w, h] = box.map((value) => value * scale), line = 18 * devicePixelRatio;
        pen.strokeStyle = pen.fillStyle = colour(state);
        pen.setLineDash(state === "tracking" ? [] : [3 * pen.lineWidth]);
        pen.strokeRect(x, y, w, h);
        if (!id) continue;
        const label = `${id} ${state}`, top = y < line ? y + h : y - line;
        const length = pen.measureText(label).width + line / 2;
        const left = Math.max(0, Math.min(x - pen.lineWidth / 2, canvas.width - length));
        pen.fillRect(left, top, length, line);
        pen.fillStyle = "#000";
        pen.fillText(label, left + line / 4, top + 0.75 * line);
      }
    }
    this.#mark();
  }

  #mark() {
    const left = this.#held ? HELD_SECONDS - (now() - this.#held.since) : 1;
    if (left <= 0) return this.release();
    const isStale = !this.#held && this.isStale;
    let text = this.#held ? `Held still for ${Math.ceil(left)} s more` : "";
    if (isStale) text = this.#live ? `Not live: ${Math.round(now() - this.#live.takenAt)} s old` : "No picture yet";
    document.getElementById("views").className = this.#held ? "held" : isStale ? "stale" : "";
    for (const banner of document.querySelectorAll(".banner")) banner.textContent = text;
    this.on.freshness(!this.isStale);
  }
}
