
// The worksheet. Each row has a draft, and a complete draft is an answer.

// How to label a row's box, and what a pasted reply must hold, by the field that its answer goes in.
const BOXES = {
  output: { label: "Paste the output. If the run only made files, say so." },
  text: { label: "Paste the model's whole reply" },
};
const boxFor = (field) => BOXES[field] ?? { label: "Or paste the model's reply", json: `"${field}"` };
const HOW = {
  observed: "Paste it into a new session of your agent, and watch what it does.",
  opinion: "Paste it into a new chat that has seen nothing else.",
  "self-assessed": "Answer it yourself, from the prompt alone.",
};
const COULD_NOT_RUN = "could not run";

const rows = JSON.parse($("#rows").dataset.rows);
const KINDS = JSON.parse($("#rows").dataset.kinds);
const REWRITE_TAG = $("#rows").dataset.rewriteTag;
// An id stands for one question to one label and method. A task done in a folder that is gone is to be done again.
const storageKey = (row) => `answer ${row.workspace} ${row.id} ${row.output_dir ?? ""}`;
const blank = () => ({ choices: [], evidence: [], text: "", reply: "", error: "", isBare: false });
const drafts = rows.map((row) => ({ ...blank(), ...recall(storageKey(row)) }));
const cells = rows.map((_, index) => make("button", { tabIndex: -1, onclick: () => show(index) }));
let at = 0;
let question = 0;
let installed; // the path that the last answered row needed: null for no skill

const isObserved = (row) => row.method === "observed";
const subjectOf = (row) => row.query ?? row.task;
const textToCopy = (row) => (isObserved(row) && subjectOf(row)) || row.prompt;
const pathOf = (row) => row.install ?? row.skill_dir ?? null;
const keyFor = (choice) => ({ 10: "0", "cannot tell": "?" })[choice] ?? choice[0].toLowerCase();
const fieldOf = (row) => KINDS[row.kind].field;
const isRewrite = (row) => row.target === "description" || row.target === "skill";
const isMarked = (reply) => reply.includes(`<${REWRITE_TAG}>`) && reply.includes(`</${REWRITE_TAG}>`);
const mustStayUnloaded = (row) => row.name_skill === false && Boolean(pathOf(row));

function questionsOf(row) {
  if (fieldOf(row) !== "triggered" && !(mustStayUnloaded(row) && isObserved(row))) return row.questions ?? [];
  return [{ text: isObserved(row) ? "Did the agent load the skill?" : "Would it load the skill?", choices: ["yes", "no"] }];
}

function answerOf(index) {
  const [row, draft] = [rows[index], drafts[index]];
  const verdicts = questionsOf(row).map((_, n) => ({ choice: draft.choices[n], evidence: draft.evidence[n] ?? "" }));
  if (draft.error) return { error: draft.error };
  const isChosen = verdicts.every(({ choice }) => choice);
  const chosen = () => (row.questions ? { verdicts } : { triggered: verdicts[0].choice === "yes", evidence: verdicts[0].evidence });
  const written = writtenAnswer(row, draft);
  if (fieldOf(row) === "output") return written && isChosen ? { ...written, ...(verdicts.length ? chosen() : {}) } : null;
  return verdicts.length && isChosen ? chosen() : written;
}

function writtenAnswer(row, draft) {
  if (draft.text.trim()) return { output: draft.text };
  if (!draft.reply.trim()) return null;
  if (!isRewrite(row) || isMarked(draft.reply)) return { reply: draft.reply };
  return draft.isBare ? { text: draft.reply } : null;
}

function stateOf(index) {
  const answer = answerOf(index);
  if (!answer) return { words: "open", sign: "", tone: "plain" };
  if (answer.error) return { words: COULD_NOT_RUN, sign: "!", tone: "warn" };
  if (answer.triggered === true) return { words: "yes", sign: "Y", tone: "good" };
  if (answer.triggered === false) return { words: "no", sign: "N", tone: "accent" };
  return { words: "answered", sign: "✓", tone: "good" };
}

// Drawing.

function say(message, tone = "plain") {
  Object.assign($("#status"), { textContent: message, className: tone });
}

function drawCell(index) {
  const { words, sign, tone } = stateOf(index);
  const label = `Row ${index + 1}: ${words}`;
  Object.assign(cells[index], { textContent: sign, className: tone, title: label, ariaLabel: label });
}

function drawProgress() {
  const answered = cells.filter((cell) => cell.textContent).length;
  const { words, tone } = stateOf(at);
  $("#progress").textContent = `${answered} of ${rows.length} answered`;
  $("#done").hidden = answered < rows.length;
  $("#download").disabled = !answered;
  $("#download").classList.toggle("primary", answered === rows.length);
  $("#error").hidden = !drafts[at].error;
  $("#bare").hidden = !isRewrite(rows[at]) || !drafts[at].reply.trim() || isMarked(drafts[at].reply);
  $("#bare input").checked = drafts[at].isBare;
  Object.assign($("#state"), { textContent: words, className: `badge ${tone}` });
  $$(".question").forEach((element, n) => {
    element.classList.toggle("current", n === question);
    for (const button of $$("button", element)) button.ariaPressed = button.value === drafts[at].choices[n];
  });
}

function drawInstall(row) {
  const banner = $("#install");
  banner.hidden = !isObserved(row);
  if (banner.hidden) return;
  const path = pathOf(row);
  const changed = path !== installed;
  const install = installed ? "Change of skill: replace the installed copy with this one" : "First install this copy of the skill";
  const [todo, same] = path ? [install, "Keep this copy installed"] : ["Remove the skill: this row runs without it", "Still without the skill"];
  banner.className = `notice ${changed ? "warn" : "plain"}`;
  $("b", banner).textContent = changed ? todo : same;
  $("code", banner).textContent = path;
  $("button", banner).hidden = !path;
}

function drawQuestion({ text, choices }, n) {
  const buttons = choices.map((choice) => {
    const hint = keyFor(choice) === choice && /\d/.test(choice) ? [] : [" ", make("kbd", {}, keyFor(choice).toUpperCase())];
    return make("button", { value: choice, onclick: () => choose(n, choice) }, choice[0].toUpperCase() + choice.slice(1), ...hint);
  });
  const evidence = make("input", { value: drafts[at].evidence[n] ?? "", placeholder: "Evidence (optional)", ariaLabel: "Evidence" });
  evidence.oninput = () => edit({ evidence: Object.assign([...drafts[at].evidence], { [n]: evidence.value }) });
  evidence.onfocus = () => pointAt(n);
  const group = { className: "question", role: "group", ariaLabel: text };
  return make("div", group, make("p", {}, text), make("div", {}, ...buttons, evidence));
}

function drawPlaces(row) {
  const places = { Files: row.files ?? [], "Save the files that it makes in": row.output_dir ? [row.output_dir] : [] };
  const entries = Object.entries(places).filter(([, paths]) => paths.length);
  const draw = ([name, paths]) => [make("dt", {}, name), ...paths.map((path) => make("dd", {}, make("code", {}, path)))];
  $("#places").replaceChildren(...entries.flatMap(draw));
}

function show(index) {
  if (!rows[index]) return;
  const [row, draft] = [rows[index], drafts[index]];
  const box = boxFor(fieldOf(row));
  if (!$("#title").textContent || row.kind !== rows[at].kind) $("#whole").open = !subjectOf(row) || row.method === "self-assessed";
  Object.assign(cells[at], { ariaCurrent: null, tabIndex: -1 });
  Object.assign(cells[index], { ariaCurrent: "step", tabIndex: 0 });
  at = index;
  question = Math.max(0, questionsOf(row).findIndex((_, n) => !draft.choices[n]));
  $("#title").textContent = `${KINDS[row.kind].title} · row ${at + 1} of ${rows.length}`;
  $("#previous").disabled = at === 0;
  $("#next").disabled = at === rows.length - 1;
  Object.assign($("#subject"), { textContent: subjectOf(row), hidden: !subjectOf(row) });
  Object.assign($("#prompt"), { textContent: row.prompt, scrollTop: 0 });
  $("#whole").hidden = isObserved(row);
  $("#copy span").textContent = `Copy the ${!isObserved(row) ? "prompt" : row.query ? "query" : "task"}`;
  $("#how").textContent = HOW[row.method];
  $("#questions").replaceChildren(...questionsOf(row).map(drawQuestion));
  $("#reply span").textContent = box.label;
  Object.assign($("#reply textarea"), { value: draft.text || draft.reply, rows: box.json ? 1 : 7 });
  $("#error input").value = draft.error;
  drawInstall(row);
  drawPlaces(row);
  drawProgress();
  $("#row").focus({ preventScroll: true });
  cells[at].scrollIntoView({ block: "nearest" });
  scrollTo(0, 0);
}

// Answering.

function edit(changes) {
  remember(storageKey(rows[at]), Object.assign(drafts[at], changes));
  drawCell(at);
  drawProgress();
}

function moveOn() {
  const { words } = stateOf(at);
  const open = rows.map((_, step) => (at + 1 + step) % rows.length).find((index) => !answerOf(index));
  if (isObserved(rows[at]) && answerOf(at) && !drafts[at].error) installed = pathOf(rows[at]);
  say(`Row ${at + 1}: ${words}.`);
  show(open ?? at);
}

function pointAt(n) {
  const element = $$(".question")[n];
  if (!element) return;
  question = n;
  drawProgress();
  element.scrollIntoView({ block: "nearest" });
}

function choose(n, choice) {
  const last = questionsOf(rows[at]).length - 1;
  const wasAnswered = answerOf(at)?.verdicts;
  edit({ choices: Object.assign([...drafts[at].choices], { [n]: choice }), error: "" });
  const open = questionsOf(rows[at]).findIndex((_, other) => !drafts[at].choices[other]);
  if (answerOf(at) && open < 0 && (n === last || !wasAnswered)) moveOn();
  else pointAt(n < last ? n + 1 : open);
}

function takePaste(text) {
  const { json } = boxFor(fieldOf(rows[at]));
  if (!text.trim()) return;
  if (text.replaceAll("\r", "").trim() === textToCopy(rows[at]).replaceAll("\r", "").trim()) {
    return say("That is the row itself. Copy the reply, then paste again.", "warn");
  }
  if (json && !text.includes(json)) return say(`That reply has no ${json} in it. Read it, and choose the answer yourself.`, "warn");
  write({ reply: text });
  if (answerOf(at)) moveOn();
  else show(at);
}

// A reply replaces the choices that it stands for. A task's output does not say whether the skill was loaded.
function write(changes) {
  const choices = fieldOf(rows[at]) === "output" ? drafts[at].choices : [];
  edit({ choices, text: "", reply: "", error: "", isBare: false, ...changes });
}

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Some browsers keep the clipboard API from local files.
    const box = document.body.appendChild(make("textarea", { value: text }));
    box.select();
    const copied = document.execCommand("copy");
    box.remove();
    $("#row").focus({ preventScroll: true });
    if (!copied) return say("The browser refused to copy. Select the text and copy it by hand.", "warn");
  }
  say(`Copied ${what}.`, "good");
}

function downloadAnswers() {
  const answered = ({ id, workspace, output_dir }, n) => ({ format_version: FORMAT_VERSION, id, workspace, output_dir, ...answerOf(n) });
  const answers = rows.flatMap((row, n) => (answerOf(n) ? [answered(row, n)] : []));
  download("answers.json", answers);
  say("Downloaded. Now run the same command with --answers answers.json", "good");
}

// Keys and buttons.

const isBox = (element) => element.matches("input, textarea");

function onKeyInBox(event) {
  const isEnter = event.key === "Enter";
  if (isEnter && (event.ctrlKey || event.metaKey || event.target === $("#error input"))) return moveOn;
  if (event.key === "Escape" || (isEnter && event.target.matches("input"))) return () => $("#row").focus({ preventScroll: true });
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.repeat && /^\w$/.test(key)) return () => {}; // a held key must not answer a run of rows
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const choice = questionsOf(rows[at])[question]?.choices.find((option) => keyFor(option) === key);
  const control = $$("[data-key]").find((element) => element.dataset.key === key && !element.closest("[hidden]"));
  const step = { arrowup: -1, arrowdown: 1 }[key];
  if (choice) return () => choose(question, choice);
  if (control) return () => (isBox(control) ? control.focus() : control.click());
  if (key === "e") return () => $(".question.current input")?.focus();
  if (key === "enter" && !event.target.matches("button, summary")) return moveOn;
  if (step && $$(".question").length > 1 && !event.target.matches("#prompt")) return () => pointAt(question + step);
}

function start() {
  addEventListener("keydown", (event) => {
    const action = !event.isComposing && (isBox(event.target) ? onKeyInBox(event) : onKey(event));
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("paste", (event) => {
    if (isBox(document.activeElement)) return;
    event.preventDefault();
    takePaste(event.clipboardData.getData("text"));
  });
  $("#previous").onclick = () => show(at - 1);
  $("#next").onclick = () => show(at + 1);
  $("#onward").onclick = moveOn;
  $("#download").onclick = downloadAnswers;
  $("#copy").onclick = () => copy(textToCopy(rows[at]), `row ${at + 1}`);
  $("#install button").onclick = () => copy(pathOf(rows[at]), "the path");
  $("#reply textarea").oninput = ({ target }) => write({ [fieldOf(rows[at]) === "output" ? "text" : "reply"]: target.value });
  $("#bare input").onchange = ({ target }) => edit({ isBare: target.checked });
  $("#bare code").textContent = `<${REWRITE_TAG}>`;
  $("#error input").oninput = ({ target }) => edit({ error: target.value.trim() || COULD_NOT_RUN });
  $("#fail").onclick = () => {
    edit({ error: drafts[at].error || COULD_NOT_RUN });
    $("#error input").value = drafts[at].error;
    $("#error input").focus();
    $("#error input").select();
  };
  $("#clear").onclick = () => {
    edit(blank());
    show(at);
    say(`Row ${at + 1} is open again.`);
  };
  cells.forEach((cell, index) => {
    drawCell(index);
    $("#overview").append(cell);
  });
  show(Math.max(0, rows.findIndex((_, index) => !answerOf(index))));
}

if (rows.length) start();
else $(".scripted").replaceChildren(make("p", { className: "notice good" }, "No rows are waiting for an answer."));
