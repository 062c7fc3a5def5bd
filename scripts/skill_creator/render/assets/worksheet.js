
// Drawing the worksheet, one context at a time, and its keys and buttons.

const HOW = {
  observed: "Copy it into a new session of your agent, and watch what it does.",
  opinion: "Copy the prompt into a new chat that has seen nothing else, and paste the reply here.",
  "self-assessed": "Answer it yourself, from the prompt alone.",
};
const HOW_WITHOUT_PROMPT = "To do this one anew, choose “Ask again”: it returns on the next sheet.";
const SETTLING_MS = 350; // an answer that comes sooner after moving on was not meant for the new row
const TYPING_MS = 1000; // keys that follow each other sooner may be prose

const lastSheet = sheets.at(-1);
const replyBox = $("#reply textarea");
const errorBox = $("#error input");
const unread = new Map(); // by context: what is in its reply box, and why that was refused
let shown; // the context on the card
let cells = new Map(); // by context, for the sheet that is shown
let questions = []; // those on the card, each as `{ row, place, choices, element }`
let pointer = 0; // the question that a key answers
let notes = new Map(); // by row, the elements that change with its draft
let skillSeen; // what the last observed row needed: a path, or null for no skill
let lastPaste = null;
let hasDownloaded = false; // since the page was loaded
let movedAt = -Infinity;
let proseAt = -Infinity;
let keyedAnswer = null;

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const keyFor = (choice) => ({ 10: "0", [CANNOT_TELL]: "?" })[choice] ?? choice[0].toLowerCase();
const isRecorded = (context) => context.rows.every((row) => row.recorded);
const isQueryPack = (context) => Boolean(context.pack) && context.kind === "trigger";
const isRecent = (time, milliseconds) => performance.now() - time < milliseconds;
const focusCard = () => $("#card").focus({ preventScroll: true });

function setText(selector, text) {
  Object.assign($(selector), { textContent: text, hidden: !text });
}

// Setting a box to the value that it has would still move its caret.
function setValue(box, value) {
  if (box.value !== value) box.value = value;
}

function say(message, tone = "plain") {
  Object.assign($("#status"), { textContent: message, className: tone });
  $("#confirm").hidden = true;
}

// The job.

function couldNotRun(row) {
  const { answer, lacking } = readingOf(row);
  if (!answer) return Boolean(row.recorded?.error);
  return Boolean(answer.error) || lacking !== undefined;
}

function stateOf(context) {
  const own = context.rows;
  const answered = own.filter(isAnswered).length;
  if (!answered) return { words: "open", sign: "", tone: "plain" };
  if (answered < own.length) return { words: `${own.length - answered} still open`, sign: "…", tone: "warn" };
  if (own.some((row) => row.draft.redo)) return { words: "to be asked again", sign: "↻", tone: "accent" };
  if (own.some(couldNotRun)) return { words: COULD_NOT_RUN, sign: "!", tone: "warn" };
  if (!isRecorded(context)) return { words: "answered", sign: "✓", tone: "good" };
  if (own.some(newsOf)) return { words: "changed", sign: "✎", tone: "accent" };
  return { words: "handed in", sign: "✓", tone: "good" };
}

function drawHeader() {
  $("h1").textContent = JOB.skill;
  setText("#command", JOB.command);
  setText("#label", JOB.answerer === "worksheet" ? "" : JOB.answerer);
  let where = `Sheet ${sheets.length} of about ${JOB.sheets}`;
  if (JOB.is_finished) where = `Finished after ${count(sheets.length, "sheet")}`;
  const stage = lastSheet.stage && !JOB.is_finished ? ` · ${lastSheet.stage}` : "";
  $("#where").replaceChildren(make("b", {}, where), stage);
  $("#finished").hidden = !JOB.is_finished;
  Object.assign($("#finished a"), { href: encodeURIComponent(JOB.report), hidden: !JOB.report });
  $("#run-printed").hidden = JOB.is_finished;
  $("#run-same").hidden = !JOB.is_finished;
  $("#path").textContent = JOB.download;
  const path = /\s/.test(JOB.download) ? `"${JOB.download}"` : JOB.download;
  for (const option of $$(".option")) option.textContent = `--answers ${path}`;
  $("#sheets").hidden = sheets.length === 1;
  for (const sheet of sheets) {
    const onclick = () => goTo(sheet.contexts.find(isOpen) ?? sheet.contexts[0]);
    $("#sheets").append(make("button", { title: sheet.stage, onclick }, `Sheet ${sheet.number}`));
  }
}

function drawProgress() {
  const open = lastSheet.contexts.filter(isOpen).length;
  const onSheet = lastSheet.contexts.length;
  const done = contexts.length - open;
  const total = JOB.is_finished ? contexts.length : JOB.contexts;
  $("#progress").textContent = `${onSheet - open} of ${onSheet} on this sheet`;
  $("#overall").textContent = `${done} of ${JOB.is_finished ? "" : "about "}${total} in all`;
  Object.assign($("progress"), { max: total, value: done });
  $("#onward").hidden = !open;
  $("#undo").disabled = !undoable.length;
  drawNextStep(open);
}

function drawNextStep(open) {
  const changes = rows.filter(needsDownload).length;
  const isWaiting = rows.some((row) => row.downloaded);
  const changesEarlier = rows.some((row) => row.recorded && needsDownload(row));
  const isTimeToDownload = changes > 0 && (!open || isWaiting || changesEarlier);
  $("#download").disabled = !changes && !isWaiting;
  $("#download").classList.toggle("primary", isTimeToDownload);
  $("#to-download").hidden = !isTimeToDownload;
  $("#to-download b").textContent = "Everything on this sheet is answered.";
  if (isWaiting || changesEarlier) {
    $("#to-download b").textContent = `${count(changes, "change")} not yet downloaded.`;
  }
  $("#to-run").hidden = changes > 0 || !isWaiting;
  $("#to-run b").textContent = "The command has not taken your downloaded answers yet.";
  if (hasDownloaded) $("#to-run b").textContent = "Downloaded. Two steps to go on:";
}

function drawSheet(sheet) {
  $$("#sheets button").forEach((button, place) => {
    button.ariaCurrent = sheets[place] === sheet ? "page" : null;
  });
  cells = new Map(sheet.contexts.map((context) => [context, make("button", { onclick: () => goTo(context) })]));
  $("#overview").replaceChildren(...cells.values());
  sheet.contexts.forEach(drawCell);
}

function drawCell(context) {
  const { words, sign, tone } = stateOf(context);
  const label = `${context.name}: ${words}`;
  Object.assign(cells.get(context), {
    textContent: `${context.sheet.contexts.indexOf(context) + 1} ${sign}`.trim(),
    className: tone,
    title: label,
    ariaLabel: label,
    ariaCurrent: context === shown ? "step" : null,
    tabIndex: context === shown ? 0 : -1,
  });
}

// The card: what stays the same while its context is answered.

function textBlock(title, text) {
  return make("div", {}, make("h3", {}, title), make("div", { className: "text" }, text));
}

function materialOf(row) {
  const groups = { outputs: [], steps: [], about: [] };
  for (const [title, places] of row.material) {
    let group = "about";
    if (/^(Output|SKILL)/.test(title)) group = "outputs";
    if (title.startsWith("Steps")) group = "steps";
    groups[group].push(textBlock(title, textOf(places)));
  }
  const filled = Object.entries(groups).filter(([, blocks]) => blocks.length);
  return filled.map(([name, blocks]) => make("div", { className: `material ${name}` }, ...blocks));
}

function recordedOf({ recorded, context }) {
  if (!recorded || recorded.error || !isWritten(context)) return [];
  const block = textBlock("Handed in", recorded.text);
  block.className = "recorded";
  if (recorded.files.length) block.append(make("small", {}, `Files: ${recorded.files.join(", ")}`));
  if (recorded.triggered !== null) {
    block.append(make("small", {}, `The skill was ${recorded.triggered ? "" : "not "}loaded.`));
  }
  return [block];
}

function questionOf(row, { text, choices }, place) {
  const offered = row.questions ? [...new Set([...choices, CANNOT_TELL])] : choices;
  const element = make("div", { className: "question", role: "group", ariaLabel: text });
  const question = { row, place, choices: offered, element };
  const buttons = offered.map((choice) => {
    const key = keyFor(choice).toUpperCase();
    const hint = key === choice ? [] : [" ", make("kbd", {}, key)];
    return make("button", { value: choice, onclick: () => choose(question, choice) }, capital(choice), ...hint);
  });
  const evidence = make("input", { placeholder: "Evidence (optional)", ariaLabel: "Evidence" });
  evidence.onfocus = () => pointAt(questions.indexOf(question));
  evidence.oninput = () => {
    edit([row], { evidence: replaced(row.draft.evidence, place, evidence.value) }, evidence);
  };
  if (!isQueryPack(row.context)) element.append(make("p", {}, text));
  element.append(make("div", {}, ...buttons, evidence));
  questions.push(question);
  return element;
}

function headlineOf(row) {
  if (row.target === "description") return "Rewrite the description.";
  if (row.target === "skill") return `Rewrite ${row.file}.`;
  return row.target ? `Draft the test ${row.target}.` : subjectOf(row);
}

function rowOf(row, place) {
  const { context } = row;
  const note = make("p", {});
  const again = make("button", { className: "again", hidden: !context.pack || !row.recorded }, "Ask again");
  again.onclick = () => askAgain([row]);
  notes.set(row, { note, again });
  const head = headlineOf(row) ? [make("p", { className: "subject prose" }, headlineOf(row))] : [];
  const asked = questionsOf(row).map((question, n) => questionOf(row, question, n));
  const body = [...materialOf(row), ...recordedOf(row), ...asked];
  if (context.pack && !isQueryPack(context)) {
    const title = make("b", {}, `${place + 1} of ${context.rows.length}`);
    head.push(make("div", { className: "heading" }, title, again));
  } else {
    body.push(again);
  }
  return make("div", { className: "row" }, ...head, ...body, note);
}

// A recorded row has no prompt, and the page no longer knows which copy it ran with.
function drawInstall(context) {
  const banner = $("#install");
  banner.hidden = !isObserved(context) || !context.prompt;
  if (banner.hidden) return;
  const path = skillPathOf(context);
  const differs = path !== skillSeen;
  let need = "This row runs without the skill: remove any installed copy.";
  if (path) need = "This row needs this copy of the skill installed, and no other:";
  const isChange = differs && skillSeen !== undefined;
  banner.className = `notice ${differs ? "warn" : "plain"}`;
  $("b", banner).textContent = isChange ? `Change of skill. ${need}` : need;
  $("code", banner).textContent = path;
  $("button", banner).hidden = !path;
  skillSeen = path;
}

function drawPlaces({ files, input_dir: inputs, output_dir: outputs }) {
  const places = [];
  if (inputs && files) places.push(["Do the task in this folder, and leave its files there", [inputs]]);
  else if (outputs) places.push(["Save any files that it makes in", [outputs]]);
  if (files) places.push(["Files", files]);
  const asItem = (path) => make("dd", {}, make("code", {}, path));
  const draw = ([name, paths]) => [make("dt", {}, name), ...paths.map(asItem)];
  $("#places").replaceChildren(...places.flatMap(draw));
}

function boxLabel(context) {
  if (!isWritten(context)) return context.pack ? "The reply to the whole pack" : "The reply";
  if (isRecorded(context)) return "A new reply, to replace it whole";
  return context.kind === "task" ? "The output. If the run only made files, say so." : "The whole reply";
}

function drawAsking(context) {
  const [first] = context.rows;
  let copied = "prompt";
  if (isObserved(context)) copied = first.query ? "query" : "task";
  $("#copy").hidden = !context.prompt;
  $("#copy span").textContent = `Copy the ${copied}`;
  let how = context.prompt ? HOW[context.method] : HOW_WITHOUT_PROMPT;
  if (isQueryPack(context)) how += ` Yes means that it would load ${JOB.skill}.`;
  $("#how").textContent = how;
  $("#whole").hidden = isObserved(context) || !context.prompt;
  $("#whole").open = context.method === "self-assessed" && context.kind !== "judge";
  Object.assign($("#prompt"), { textContent: textOf(context.prompt ?? []), scrollTop: 0 });
  $("#reply").hidden = isObserved(context) && !isWritten(context);
  $("#reply span").textContent = boxLabel(context);
  $("#read").hidden = isWritten(context);
  replyBox.rows = isWritten(context) ? 7 : 1;
  drawPlaces(context);
  // A pack of queries is answered by one paste, and its long list is only there to check.
  if (isQueryPack(context)) $("#rows").before($("#asking"));
  else $("#rows").after($("#asking"));
}

function show(context) {
  if (!context) return;
  const before = shown;
  shown = context;
  if (before?.sheet === context.sheet) drawCell(before);
  else drawSheet(context.sheet);
  questions = [];
  notes = new Map();
  const isEarlier = context.sheet !== lastSheet;
  const kind = [JOB.kinds[context.kind].title];
  if (context.pack) kind.push(`${context.rows.length} ${isQueryPack(context) ? "queries" : "outputs"}`);
  if (isEarlier) kind.push(`sheet ${context.sheet.number}`, context.sheet.stage);
  $("#title").textContent = context.name;
  $("#kind").textContent = kind.filter(Boolean).join(" · ");
  $("#previous").disabled = context === contexts[0];
  $("#next").disabled = context === contexts.at(-1);
  $("#rows").className = isQueryPack(context) ? "queries" : "";
  $("#rows").replaceChildren(...context.rows.map(rowOf));
  $("#confirm").hidden = true;
  const problems = [...new Set(context.rows.map((row) => row.problem).filter(Boolean))];
  const lead = isRecorded(context) ? "The command refused this" : "Asked again";
  setText("#problem", problems.length ? `${lead}: ${problems.join(" ")}` : "");
  pointer = Math.max(0, questions.findIndex(isUnchosen));
  if (before !== context) drawInstall(context);
  drawAsking(context);
  endTyping();
  refresh();
  focusCard();
  cells.get(context).scrollIntoView({ block: "nearest" });
  scrollTo(0, 0);
}

// What was last said was about the row that is being left.
function goTo(context) {
  say("");
  show(context);
}

// The card: what changes with the drafts.

function noteOn(row) {
  const { answer, lacking } = readingOf(row);
  const { draft } = row;
  if (draft.redo) return ["It will be asked again on the next sheet.", "accent"];
  if (draft.error === COULD_NOT_RUN) return ["Could not run.", "warn"];
  if (draft.error || lacking !== undefined) return [`Could not run: ${draft.error || lacking}`, "warn"];
  if (draft.fault && !answer) return [`Still open. ${draft.fault}`, "warn"];
  if (answer?.verdicts?.some(({ choice }, place) => choice !== draft.choices[place])) {
    return ["Evidence that says a file was not seen makes its verdict “Cannot tell”.", "warn"];
  }
  if (row.recorded && newsOf(row)) {
    return [needsDownload(row) ? "Changed, and not yet downloaded." : "Changed, and downloaded.", "accent"];
  }
  if (row.recorded && isEdited(row) && !answer) return ["Incomplete: the earlier answer stands.", "warn"];
  return ["", "plain"];
}

function refreshQuestion({ row, place, element }, number) {
  const { draft } = row;
  const choice = readingOf(row).answer?.verdicts?.[place].choice ?? draft.choices[place];
  element.classList.toggle("current", number === pointer);
  element.hidden = Boolean(row.recorded) && isWritten(row.context) && !draft.text;
  for (const button of $$("button", element)) button.ariaPressed = !draft.error && button.value === choice;
  setValue($("input", element), draft.evidence[place] ?? "");
}

function refreshReply() {
  const [row] = shown.rows;
  const written = { text: row.draft.text, fault: readingOf(row).fault };
  const { text = "", fault = "" } = isWritten(shown) ? written : (unread.get(shown) ?? {});
  setValue(replyBox, text);
  $("#fault").textContent = fault;
  $("#bare").hidden = !isRewrite(row) || !text.trim() || !couldBeBare(text);
  $("#bare input").checked = row.draft.isBare;
}

function refresh() {
  const { words, tone } = stateOf(shown);
  const failed = shown.rows.find((row) => row.draft.error && isEdited(row) && !row.draft.redo);
  Object.assign($("#state"), { textContent: words, className: `badge ${tone}` });
  questions.forEach(refreshQuestion);
  for (const [row, { note, again }] of notes) {
    const [text, noteTone] = noteOn(row);
    Object.assign(note, { textContent: text, className: `note ${noteTone}` });
    again.ariaPressed = row.draft.redo;
  }
  refreshReply();
  $("#error").hidden = !failed;
  if (document.activeElement !== errorBox) errorBox.value = failed?.draft.error ?? "";
  $("#copy").classList.toggle("primary", isOpen(shown));
  $("#redo").hidden = !isRecorded(shown);
  $("#redo").ariaPressed = shown.rows.every((row) => row.draft.redo);
  $("#clear").textContent = isRecorded(shown) ? "Discard changes" : "Clear";
  $("#clear").disabled = !shown.rows.some(isEdited);
  drawCell(shown);
  drawProgress();
}

// Answering.

const replaced = (list, place, value) => Object.assign([...list], { [place]: value });
const isUnchosen = ({ row, place }) => !row.draft.choices[place] && !row.draft.error;

function edit(own, changes, box) {
  change(new Map(own.map((row) => [row, { ...row.draft, ...changes }])), box);
  refresh();
}

function nextOpen() {
  const later = contexts.slice(contexts.indexOf(shown) + 1);
  return later.find(isOpen) ?? contexts.find(isOpen) ?? shown;
}

const moveOn = () => goTo(nextOpen());

function moveOnByItself() {
  show(nextOpen());
  movedAt = performance.now();
}

function isTooSoon() {
  if (!isRecent(movedAt, SETTLING_MS)) return false;
  say(`That came as ${shown.name} appeared, so it was ignored.`, "warn");
  return true;
}

function pointAt(number) {
  if (!questions[number]) return;
  pointer = number;
  questions.forEach(refreshQuestion);
  questions[number].element.scrollIntoView({ block: "nearest" });
}

function choose(question, choice) {
  if (isTooSoon()) return;
  const { row, place } = question;
  const wasOpen = isOpen(shown);
  pointer = questions.indexOf(question);
  edit([row], { choices: replaced(row.draft.choices, place, choice), error: "", redo: false });
  const about = questions.length > 1 ? ` for “${clip(row.query ?? question.element.ariaLabel)}”` : "";
  say(`${shown.name}: ${choice}${about}.`);
  if (!wasOpen) return;
  if (!isOpen(shown)) return moveOnByItself();
  const unchosen = questions.filter(isUnchosen);
  pointAt(questions.indexOf(unchosen.find((one) => questions.indexOf(one) > pointer) ?? unchosen[0]));
}

function askAgain(own) {
  edit(own, { redo: !own.every((row) => row.draft.redo) });
}

function markCouldNotRun() {
  if (isTooSoon()) return;
  const open = shown.rows.filter((row) => !isAnswered(row));
  edit(open.length ? open : shown.rows, { error: COULD_NOT_RUN, redo: false });
  say(`${shown.name}: ${COULD_NOT_RUN}.`);
  errorBox.focus();
  errorBox.select();
}

function clear() {
  unread.delete(shown);
  change(new Map(shown.rows.map((row) => [row, row.recordedDraft])));
  show(shown);
  say(`${shown.name}: ${stateOf(shown).words} again.`);
}

function undo() {
  if (!undoable.length) return;
  const row = undoChange();
  lastPaste = null;
  movedAt = -Infinity;
  show(row.context);
  if (row !== shown.rows[0]) pointAt(questions.findIndex((question) => question.row === row));
  say(`Undid the last change to ${shown.name}.`);
}

// Pasting.

// The drafts that a reply would make, by row. One that it cannot answer keeps the answer that it has.
function draftsFrom(text) {
  if (isWritten(shown)) {
    const [row] = shown.rows;
    const draft = { ...row.draft, text, isBare: false, error: "", redo: false };
    const { fault } = readingOf(row, draft);
    if (fault && newsOf(row) && row.draft.text) refuse(`${fault} The earlier answer is kept.`);
    return new Map([[row, draft]]);
  }
  const drafts = new Map();
  readDecisions(text, shown).forEach(({ verdicts, fault }, place) => {
    const row = shown.rows[place];
    if (verdicts) drafts.set(row, withVerdicts(verdicts));
    else if (!isAnswered(row)) drafts.set(row, { ...row.draft, fault });
  });
  if (!drafts.size) refuse("No answer in that reply can be read. The earlier answers are kept.");
  return drafts;
}

function whatWasRead(taken) {
  if (isWritten(shown)) return stateOf(shown).words;
  const choices = taken.flatMap((row) => row.draft.choices);
  if (choices.length === 1) return `read as ${choices[0]}`;
  const tally = (choice) => `${choices.filter((one) => one === choice).length} × ${choice}`;
  return `read as ${[...new Set(choices)].sort().map(tally).join(", ")}`;
}

function takeDrafts(drafts, text, staysHere) {
  const wasOpen = isOpen(shown);
  const taken = [...drafts.keys()].filter((row) => readingOf(row, drafts.get(row)).answer);
  const replaces = taken.some(isAnswered);
  unread.delete(shown);
  change(drafts);
  lastPaste = { text: squash(text), context: shown };
  refresh();
  const { fault } = readingOf(shown.rows[0]);
  const open = shown.rows.filter((row) => !isAnswered(row)).length;
  const words = taken.length ? [`${shown.name}: ${whatWasRead(taken)}.`] : [];
  if (replaces) words.push("This replaced an earlier answer, which Undo brings back.");
  if (fault) words.push(fault);
  else if (open && shown.pack) words.push(`${open} still open, and marked. Choose those, or leave them.`);
  else if (!taken.length) words.push("Now say whether the agent loaded the skill.");
  say(words.join(" "), open || fault || replaces ? "warn" : "good");
  if (wasOpen && !open && !replaces && !staysHere) moveOnByItself();
}

function isRefusedAsPrompt(text) {
  const { fault } = attempt(() => refuseIfPrompt(text)) ?? {};
  if (fault) say(fault, "warn");
  return Boolean(fault);
}

function takeReply(text, { staysHere = false, isTyped = false } = {}) {
  if (!text.trim() || isRefusedAsPrompt(text)) return;
  const { drafts, fault } = attempt(() => ({ drafts: draftsFrom(text) }));
  if (fault) {
    unread.set(shown, { text, fault });
    refresh();
    return say(fault, "warn");
  }
  const isRepeat = lastPaste?.text === squash(text) && lastPaste.context !== shown;
  if (isRepeat && !isTyped && !shown.pack) {
    say(`That is the reply that you just gave for ${lastPaste.context.name}, so it was not taken.`, "warn");
    $("#confirm").hidden = false;
    $("#confirm").onclick = () => takeDrafts(draftsFrom(text), text, staysHere);
  } else if (!isTooSoon()) {
    takeDrafts(drafts, text, staysHere);
  }
}

function readBox(staysHere) {
  takeReply(replyBox.value, { staysHere, isTyped: true });
}

function onPaste(event) {
  const box = document.activeElement;
  if (isBox(box) && box !== replyBox) return;
  const text = event.clipboardData.getData("text").replace(/\r\n?/g, "\n").replace(/^\ufeff/, "");
  const isWhole = box !== replyBox || box.selectionEnd - box.selectionStart >= box.value.trim().length;
  const isRefused = Boolean(readingOf(shown.rows[0]).fault);
  const addsToBox = isWritten(shown) && !isWhole && !isRefused && text !== box.value;
  if (addsToBox && !isRefusedAsPrompt(text)) return endTyping();
  event.preventDefault();
  takeReply(text, { staysHere: box === replyBox });
}

// Choices are read only when asked for: a half-typed "not sure" must not pass for "no".
function onReplyInput() {
  if (isWritten(shown)) edit(shown.rows, { text: replyBox.value, error: "", redo: false }, replyBox);
  else unread.set(shown, { ...unread.get(shown), text: replyBox.value });
}

// Copying and downloading.

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Some browsers keep the clipboard API from local files.
    const box = $("#bar").appendChild(make("textarea", { value: text }));
    box.select();
    const copied = document.execCommand("copy");
    box.remove();
    focusCard();
    if (!copied) {
      $("#whole").open = true;
      return say("The browser refused to copy. Select the text and copy it by hand.", "warn");
    }
  }
  say(`Copied ${what}.`, "good");
}

function copyPrompt() {
  copy(isObserved(shown) ? subjectOf(shown.rows[0]) : textOf(shown.prompt), shown.name);
}

function onDownload() {
  downloadAnswers();
  hasDownloaded = true;
  refresh();
  say(`Downloaded ${JOB.download_name}.`, "good");
  scrollTo(0, 0);
}

// Keys.

const isBox = (element) => element.matches("textarea, input:not([type=checkbox])");

function actionInBox(event) {
  const { key, target } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  if (key === "Escape") return focusCard;
  if (key !== "Enter" || event.shiftKey) return null;
  if (target === replyBox && !isWritten(shown) && target.value.trim()) return () => readBox(!isCommand);
  if (isCommand || target === errorBox) return moveOnByItself;
  return target === replyBox ? null : focusCard;
}

function answerByKey(question, choice) {
  const changes = undoable.length;
  choose(question, choice);
  if (undoable.length > changes) keyedAnswer = { at: performance.now(), change: undoable.at(-1) };
}

function shortcutFor(event) {
  const key = event.key.toLowerCase();
  const question = questions[pointer]?.element.hidden ? null : questions[pointer];
  const choice = question?.choices.find((option) => keyFor(option) === key);
  const control = $$("[data-key]").find((one) => one.dataset.key === key && !one.closest("[hidden]"));
  const step = { arrowup: -1, arrowdown: 1 }[key];
  if (choice) return () => answerByKey(question, choice);
  if (control) return () => control.click();
  if (key === "e" && question) return () => $("input", question.element).focus();
  if (key === "enter" && !event.target.matches("button, summary, a")) return moveOn;
  if (step && questions.length > 1 && !event.target.matches(".text")) return () => pointAt(pointer + step);
  return null;
}

// A letter that is no shortcut shows that prose is being typed, and that its first letter was no answer.
function noticeProse() {
  const isLatest = keyedAnswer && keyedAnswer.change === undoable.at(-1);
  if (isLatest && isRecent(keyedAnswer.at, TYPING_MS)) undo();
  keyedAnswer = null;
  proseAt = performance.now();
  say("You are typing outside a box, so those keys answer nothing. Click a box to write in it.", "warn");
}

function actionOutsideBox(event) {
  const isCommand = event.ctrlKey || event.metaKey;
  if (isCommand && event.key.toLowerCase() === "z" && !event.shiftKey) return undo;
  if (isCommand || event.altKey) return null;
  const isCharacter = event.key.length === 1;
  if (isCharacter && isRecent(proseAt, TYPING_MS)) return noticeProse;
  const shortcut = shortcutFor(event);
  return !shortcut && isCharacter && event.key !== " " ? noticeProse : shortcut;
}

function onKey(event) {
  if (event.isComposing || !event.key) return;
  const action = isBox(event.target) ? actionInBox(event) : actionOutsideBox(event);
  const isHeld = event.repeat && !event.key.startsWith("Arrow");
  if (action || (isHeld && event.target.matches("button"))) event.preventDefault();
  if (action && !isHeld) action();
}

// The second click of a double click lands on whatever the first one put under the pointer.
function onClick(event) {
  const button = event.target.closest("button");
  if (!button || !event.detail) return;
  focusCard(); // or a later space would press the button again
  if (event.detail > 1 && !button.matches(".arrows button, #undo")) event.stopPropagation();
}

function listen() {
  addEventListener("keydown", onKey);
  addEventListener("paste", onPaste);
  addEventListener("click", onClick, { capture: true });
  addEventListener("focusout", endTyping);
  $("#previous").onclick = () => goTo(contexts[contexts.indexOf(shown) - 1]);
  $("#next").onclick = () => goTo(contexts[contexts.indexOf(shown) + 1]);
  $("#onward").onclick = moveOn;
  $("#download").onclick = onDownload;
  $("#copy").onclick = copyPrompt;
  $("#install button").onclick = () => copy(skillPathOf(shown), "the path");
  $("#read").onclick = () => readBox(true);
  $("#fail").onclick = markCouldNotRun;
  $("#redo").onclick = () => askAgain(shown.rows);
  $("#clear").onclick = clear;
  $("#undo").onclick = undo;
  $("#bare input").onchange = ({ target }) => {
    edit(shown.rows, { isBare: target.checked });
    say("");
    focusCard();
  };
  replyBox.oninput = onReplyInput;
  errorBox.oninput = () => {
    const failed = shown.rows.filter((row) => row.draft.error && isEdited(row));
    edit(failed, { error: errorBox.value.trim() || COULD_NOT_RUN }, errorBox);
  };
  for (const button of $$(".reload")) button.onclick = () => location.reload();
}

// One download in another tab stores every row, which is drawn once.
function redrawForOtherTabs() {
  let timer;
  followOtherTabs((isNewer) => {
    if (isNewer) $("#stale").hidden = false;
    clearTimeout(timer);
    timer = setTimeout(() => {
      shown.sheet.contexts.forEach(drawCell);
      refresh();
    });
  });
}

loadDrafts();
drawHeader();
listen();
redrawForOtherTabs();
show(contexts.find(isOpen) ?? lastSheet.contexts[0]);
