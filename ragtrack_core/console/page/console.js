// The page's controls and lists. Whatever comes from outside is only ever set as text.

import { Connection } from "./connection.js";
import { Views } from "./views.js";

const CANDIDATE_SECONDS = 15;
const LINK = {
  live: "Connected",
  lost: "No connection. Trying again…",
  locked: "This console needs its token.",
  full: "Too many pages are open. Trying again…",
};
const CAMERAS = { rgb: "The colour camera", thermal: "The thermal camera" };
const STATUS = {
  ok: "is working.",
  missing: "sends no pictures.",
  blank: "shows nothing: it is dark, covered or overexposed.",
  frozen: "is frozen.",
  misaligned: "does not line up with the colour camera, so it is not used. Calibrate the pair.",
};

const $ = (id) => document.getElementById(id);
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const percent = (share) => `${Math.round(100 * share)}%`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(text, isWarning = false) {
  $("message").textContent = sentence(text);
  $("message").className = isWarning ? "warning" : "";
}

let frame, problems = [], isFresh = false, isStopping = false, candidatesExpire;
// Only the newest action's outcome is worth telling.
let action = 0;

const views = new Views({
  hold: async ({ stamp }) => {
    $("hold").setAttribute("aria-pressed", true);
    if (await connection.send({ do: "hold", stamp })) say("This picture is too old to choose on.", true);
  },
  release: () => $("hold").setAttribute("aria-pressed", false),
  choose: ({ stamp }, place) => start({ stamp, ...place }),
  freshness: (fresh) => {
    if (fresh === isFresh) return;
    isFresh = fresh;
    showLists();
  },
});

const connection = new Connection({
  state: (state) => {
    $("link").textContent = LINK[state];
    $("link").className = state === "live" ? "" : "warning";
    $("login").hidden = state !== "locked";
  },
  news: (newest, newProblems) => {
    [frame, problems] = [newest ?? frame, newProblems];
    if (newest) views.show(newest);
    showLists();
  },
});

function showLists() {
  showTargets(frame?.targets ?? []);
  const lines = problems.map((text) => [sentence(text), true]);
  if (!isFresh) lines.unshift(["No live pictures are coming.", true]);
  for (const [camera, status] of Object.entries(isFresh ? frame.cameras : {})) {
    if (!$(camera).hidden || status !== "missing") lines.push([`${CAMERAS[camera]} ${STATUS[status]}`, status !== "ok"]);
  }
  if (isFresh && !problems.length) lines.push(["The tracker is working.", false]);
  $("health").replaceChildren(...lines.map(([text, warns]) => element("li", { className: warns ? "warning" : "" }, text)));
}

// Rows are kept from frame to frame, or a button would vanish under the finger.
function showTargets(targets) {
  const rows = new Map([...$("targets").children].map((row) => [row.dataset.id, row]));
  for (const { id, state, score, text, edge } of targets) {
    let row = rows.get(id);
    if (!rows.delete(id)) {
      const remove = () => act({ do: "remove", id }, "Removing…", `Removed target ${id}.`);
      row = element("li", {}, element("strong"), element("span"), element("button", { onclick: remove }, "Remove"));
      row.dataset.id = id;
      $("targets").append(row);
    }
    const lost = edge ? `lost, left by the ${edge} edge` : "lost, searching";
    const words = { tracking: `tracking, ${percent(score)} sure`, uncertain: "uncertain", lost }[state];
    row.children[0].textContent = `Target ${id}: ${isFresh ? words : "no news"}`;
    row.children[0].className = isFresh ? state : "";
    row.children[1].textContent = text;
  }
  rows.forEach((row) => row.remove());
}

async function act(command, doing, done, onFindings) {
  if (isStopping) return;
  const own = ++action;
  say(doing);
  $("cancel").hidden = command.do !== "find";
  const problem = await connection.send(command, (findings) => own === action && onFindings(findings));
  if (own !== action) return;
  $("cancel").hidden = true;
  say(problem || done, Boolean(problem));
}

function start(choice) {
  showCandidates([]);
  act({ do: "start", add: $("add").checked, ...choice }, "Starting…", "Following.");
}

function showCandidates(candidates, { stamp, age, text } = {}) {
  const card = ({ box, confidence, doubt, picture }) =>
    element("button", { onclick: () => start({ stamp, box, text }) },
      element("img", { src: `data:image/jpeg;base64,${picture}`, alt: "" }),
      `Follow (${percent(confidence)})`,
      element("small", {}, confidence < 0.5 ? sentence(doubt) : ""));
  $("candidates").replaceChildren(...candidates.map((one) => element("li", {}, card(one))));
  clearTimeout(candidatesExpire);
  if (!candidates.length) return;
  candidatesExpire = setTimeout(() => {
    showCandidates([]);
    say("Those candidates are too old now. Search again.", true);
  }, 1000 * (CANDIDATE_SECONDS - age));
}

$("search").onsubmit = (event) => {
  event.preventDefault();
  const text = $("text").value;
  showCandidates([]);
  act({ do: "find", text }, `Looking for “${text}”…`, "Tap the one to follow.", (findings) =>
    showCandidates(findings.candidates, { ...findings, text }));
};

$("cancel").onclick = () => act({ do: "cancel" }, "Cancelling…", "The search is cancelled.");
$("hold").onclick = () => (views.isHeld ? views.release() : views.hold());

$("login").onsubmit = (event) => {
  event.preventDefault();
  connection.open($("token").value.trim());
};

$("stop").onclick = async () => {
  if (isStopping) return;
  [isStopping, $("cancel").hidden] = [true, true];
  action++;
  views.release();
  showCandidates([]);
  say("Stopping…");
  await connection.stop((cause) => say(`Not stopped yet: ${cause}. Trying again…`, true));
  isStopping = false;
  say("Stopped. No target is followed.");
};
