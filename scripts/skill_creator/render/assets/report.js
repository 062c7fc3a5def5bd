
// What a script adds to a report: feedback, sorting, a filter, Markdown, and output files.

function setUpFeedback(boxes) {
  const filled = () => boxes.filter((box) => box.value.trim());
  const tally = () => {
    $("#reviewed").textContent = `Feedback on ${filled().length} of ${boxes.length}`;
    $("#export").disabled = !filled().length;
  };
  const keyOf = (box) => `feedback ${box.dataset.key}`;
  const catchUp = () => {
    for (const box of boxes) box.value = recall(keyOf(box)) ?? box.value;
    tally();
  };
  for (const box of boxes) {
    box.value = ""; // a browser may refill it, after a reload, with feedback on other outputs
    box.addEventListener("input", () => {
      remember(keyOf(box), box.value);
      tally();
    });
  }
  whenAnotherTabStores(catchUp);
  $("#export").addEventListener("click", () => {
    catchUp();
    const reviews = filled().map((box) => {
      const about = JSON.parse(box.dataset.about);
      return { case: about.case, prompt: about.prompt, feedback: box.value.trim() };
    });
    const { skill_name } = JSON.parse(boxes[0].dataset.about);
    download("feedback.json", { format_version: FORMAT_VERSION, skill_name, reviews });
  });
  catchUp();
}

function sortKey(cell) {
  const figure = $(":scope > data", cell);
  if (!figure) return cell.textContent;
  return figure.value ? Number(figure.value) : null;
}

function setUpSorting(table) {
  const heads = $$("th", table);
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  heads[0].setAttribute("aria-sort", "ascending");
  heads.forEach((head, column) => {
    const onclick = () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map((row) => [sortKey(row.cells[column]), row]);
      keyed.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)));
      body.replaceChildren(...keyed.map(([, row]) => row));
    };
    head.replaceChildren(make("button", { onclick }, head.textContent));
  });
}

function setUpFilter(input, table) {
  const rows = [...table.tBodies[0].rows].map((row) => ({
    row,
    labels: row.dataset.labels?.split(",") ?? [],
    text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
  }));
  const shortcuts = $$(".shortcuts button");
  // A label picks just the rows that the header counts under it. Other words are searched for.
  const filter = () => {
    const query = input.value.trim().toLowerCase();
    const isLabel = query && rows.some(({ labels }) => labels.includes(query));
    const words = query.split(/\s+/);
    for (const { row, labels, text } of rows) {
      row.hidden = isLabel ? !labels.includes(query) : !words.every((word) => text.includes(word));
    }
    const shown = `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length}`;
    $("#matches").textContent = query && (isLabel ? shown : `These words are in ${shown}`);
    for (const button of shortcuts) button.setAttribute("aria-pressed", button.textContent === query);
  };
  input.addEventListener("input", filter);
  for (const button of shortcuts) {
    button.addEventListener("click", () => {
      input.value = input.value === button.textContent ? "" : button.textContent;
      filter();
    });
  }
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus();
  });
}

if ($("#export")) setUpFeedback($$("textarea"));
if ($(".sortable")) {
  setUpSorting($(".sortable table"));
  setUpFilter($("#filter"), $(".sortable table"));
}

// Markdown. It is built from elements and text, never from markup, so HTML in it stays text.

const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>/,
    /(?<bang>!?)\[(?<label>[^[\]\n]{0,300})\]\((?<target>[^()\s]{1,999})(?: "[^"\n]{0,300}")?\)/,
    /\*\*(?<strong>\S(?:.{0,499}?\S)??)\*\*(?!\*)/,
    /~~(?<del>[^~\n]{1,500})~~/,
    /(?<![\w*/])(?<mark>[*_])(?<em>[^\s*_](?:[^*_\n]{0,499}[^\s*_])?)\k<mark>(?![\w*])/,
  ].map((pattern) => pattern.source).join("|"),
  "g",
);
const FENCE = /^ *(`{3,}|~{3,})[^`~]*$/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const MAX_NESTING = 8;

function inline(text) {
  const nodes = [];
  let end = 0;
  for (const found of text.matchAll(INLINE)) {
    nodes.push(text.slice(end, found.index), ...styled(found.groups));
    end = found.index + found[0].length;
  }
  return [...nodes, text.slice(end)];
}

function styled(groups) {
  const { escaped, code, bang, label, target } = groups;
  if (escaped) return [escaped];
  if (code) return [make("code", {}, code)];
  if (bang) return [make("span", { className: "muted image", title: target }, `[image: ${label || target}]`)];
  if (target) return [make("u", {}, ...inline(label)), make("span", { className: "muted" }, ` (${target})`)];
  const name = ["strong", "del", "em"].find((one) => groups[one]);
  return [make(name, {}, ...inline(groups[name]))];
}

// Each of these takes one block from the front of `lines`.

function takeWhile(lines, belongs) {
  const end = lines.findIndex((line, place) => !belongs(line, place));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function takeCode(lines) {
  const fence = lines.shift().match(FENCE)[1];
  const code = takeWhile(lines, (line) => !line.trim().startsWith(fence));
  lines.shift();
  return make("pre", {}, code.join("\n"));
}

function startsTable(line, next = "") {
  return line.includes("|") && next.includes("|") && next.includes("-") && /^[ |:-]+$/.test(next);
}

function takeTable(lines) {
  const [heads, , ...rows] = takeWhile(lines, (line) => line.includes("|"));
  const row = (line, name) => {
    const cells = line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
    return make("tr", {}, ...cells.map((cell) => make(name, {}, ...inline(cell.trim()))));
  };
  return make("table", {}, row(heads, "th"), ...rows.map((line) => row(line, "td")));
}

function takeList(lines, depth) {
  const start = lines[0].match(ITEM)[1];
  const list = start ? make("ol", { start }) : make("ul", {});
  let marker;
  while ((marker = lines[0]?.match(ITEM)) && Boolean(marker[1]) === Boolean(start)) {
    const first = lines.shift().slice(marker[0].length);
    const indent = " ".repeat(marker[0].search(/\S/) + 2);
    const outdent = new RegExp(`^ {1,${marker[0].length}}`);
    const more = takeWhile(lines, (line) => !line.trim() || line.startsWith(indent));
    const content = blocks([first, ...more.map((line) => line.replace(outdent, ""))], depth + 1);
    list.append(make("li", start ? { value: marker[1] } : {}, ...content));
  }
  return list;
}

function takeBlock(lines, depth) {
  const [line, next] = lines;
  if (FENCE.test(line)) return takeCode(lines);
  if (startsTable(line, next)) return takeTable(lines);
  if (HEADING.test(line)) {
    const [, marks, title] = lines.shift().match(HEADING);
    return make("p", { className: `title level-${marks.length}` }, ...inline(title));
  }
  if (RULE.test(line)) {
    lines.shift();
    return make("hr", {});
  }
  if (depth < MAX_NESTING && ITEM.test(line)) return takeList(lines, depth);
  if (depth < MAX_NESTING && QUOTE.test(line)) {
    const quoted = takeWhile(lines, (one) => QUOTE.test(one)).map((one) => one.replace(QUOTE, ""));
    return make("blockquote", {}, ...blocks(quoted, depth + 1));
  }
  const startsBlock = (one, place) =>
    [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(one)) || startsTable(one, lines[place + 1]);
  const paragraph = takeWhile(lines, (one, place) => place === 0 || (one.trim() && !startsBlock(one, place)));
  return make("p", { className: "prose" }, ...inline(paragraph.join("\n")));
}

function blocks(lines, depth = 0) {
  const made = [];
  while (lines.length) {
    if (lines[0].trim()) made.push(takeBlock(lines, depth));
    else lines.shift();
  }
  return made;
}

function drawMarkdown(holder) {
  const source = $(".text", holder);
  if (/^\s*(?:\{|\[\s*[[{"])/.test(source.textContent)) return; // JSON reads best as it is
  const paper = make("div", { className: "paper", tabIndex: 0 }, ...blocks(source.textContent.split("\n")));
  for (const image of $$(".image", paper)) {
    const file = sibling(holder, image.title);
    if (file && $("img[data-type]", file)) image.replaceWith(make("img", { src: addressOf(file), alt: image.textContent }));
  }
  source.replaceWith(paper);
  if ($(":not(p.prose)", paper) || source.textContent.includes("\\")) {
    holder.append(make("details", {}, make("summary", {}, "Source"), source));
  }
}

// Output files. A page holds each distinct content once, as a data: address.

const nameOf = (file) => $("code", file).textContent;

function base64Of(file) {
  const holder = document.getElementById(`bytes-${file.dataset.bytes}`);
  const address = holder.dataset.address ?? holder.getAttribute("src");
  return address.slice(address.indexOf(",") + 1);
}

function addressOf(file) {
  const type = $("img[data-type]", file)?.dataset.type ?? "application/octet-stream";
  return `data:${type};base64,${base64Of(file)}`;
}

function bytesOf(file) {
  const characters = atob(base64Of(file));
  return new Uint8Array(characters.length).map((_, place) => characters.charCodeAt(place));
}

const textOf = (file) => new TextDecoder().decode(bytesOf(file));
const blobOf = (file, type) => URL.createObjectURL(new Blob([bytesOf(file)], { type }));

// The file of the same run that `reference` names, as read from a file or a reply.
function sibling(from, reference) {
  const own = from.closest(".file");
  const escaped = (name) => name.split("/").map(encodeURIComponent).join("/");
  try {
    const wanted = new URL(reference, `file:///${own ? escaped(nameOf(own)) : ""}`);
    const name = decodeURIComponent(wanted.pathname.slice(1));
    const files = wanted.href.startsWith("file:///") ? $$(".file[data-bytes]", from.closest(".run")) : [];
    return files.find((file) => nameOf(file) === name);
  } catch {
    return undefined; // it is no address
  }
}

function withOwnFiles(css, file) {
  return css.replace(/url\(\s*(["']?)([^"'()\s]+)\1\s*\)/g, (written, _, reference) => {
    const found = reference.startsWith("#") ? undefined : sibling(file, reference);
    return found ? `url(${addressOf(found)})` : written;
  });
}

// The sandbox and the policy stop scripts and requests. A browser may still open a connection
// for a <link>, a frame or an anchor in case it is needed, so those are disarmed here.
function selfContained(file) {
  const page = new DOMParser().parseFromString(textOf(file), "text/html");
  const hasScripts = Boolean($("script", page));
  for (const one of $$("[style]", page)) one.setAttribute("style", withOwnFiles(one.getAttribute("style"), file));
  for (const style of $$("style", page)) style.textContent = withOwnFiles(style.textContent, file);
  for (const link of $$("link[rel~=stylesheet i][href]", page)) {
    const sheet = sibling(file, link.getAttribute("href"));
    if (!sheet) continue;
    const style = Object.assign(page.createElement("style"), { media: link.media });
    style.textContent = withOwnFiles(textOf(sheet), sheet);
    link.replaceWith(style);
  }
  for (const image of $$("img[src]", page)) {
    const found = sibling(file, image.getAttribute("src"));
    if (found) image.setAttribute("src", addressOf(found));
  }
  for (const anchor of $$("a, area", page)) {
    const target = anchor.getAttribute("href");
    for (const name of ["xlink:href", "target", "ping"]) anchor.removeAttribute(name);
    if (target !== null) anchor.setAttribute("href", `about:srcdoc${target.startsWith("#") ? target : "#-"}`);
  }
  for (const element of $$("script, link, meta, base, template, iframe, frame, object, embed", page)) element.remove();
  // Markup can read differently the second time, so no such tag may even be spelt.
  const markup = page.documentElement.outerHTML.replace(/<(?=(?:link|meta|i?frame)[\s/>])/gi, "&lt;");
  return { markup: (page.doctype ? "<!doctype html>" : "") + markup, hasScripts };
}

function drawFrame(holder) {
  const file = holder.closest(".file");
  const frame = make("iframe", { title: nameOf(file) });
  if (holder.matches(".html")) {
    const { markup, hasScripts } = selfContained(file);
    frame.setAttribute("sandbox", "");
    frame.srcdoc = markup;
    holder.after(make("small", {}, `Shown without ${hasScripts ? "its scripts or " : ""}the network.`));
  } else if (navigator.pdfViewerEnabled) {
    frame.src = `${blobOf(file, "application/pdf")}#navpanes=0&view=FitH`;
  } else {
    holder.replaceWith(make("small", {}, "This browser does not show a PDF in a page. Download it."));
    return;
  }
  holder.append(frame, enlarger(holder));
}

function enlarger(holder) {
  const onclick = () => (document.fullscreenElement ? document.exitFullscreen() : holder.requestFullscreen());
  return make("button", { className: "enlarge", hidden: !document.fullscreenEnabled, onclick }, "Full screen");
}

function setUpFile(file) {
  $(".download", file).addEventListener("click", () => {
    const href = blobOf(file, "application/octet-stream");
    make("a", { href, download: nameOf(file).split("/").pop() }).click();
  });
  for (const holder of $$(".frame", file)) frameWatcher.observe(holder);
  const image = $("img[data-type]", file);
  if (!image) return;
  const picture = image.parentElement;
  const giveUp = () => picture.replaceChildren(Object.assign(image, { hidden: true }), "This is not an image that the browser can draw.");
  picture.append(enlarger(picture));
  image.addEventListener("error", giveUp);
  if (!image.hasAttribute("src")) Object.assign(image, { loading: "lazy", src: addressOf(file) });
  else if (image.complete) image.decode().catch(giveUp);
}

// A frame costs much, so each is made only when it comes into view.
const frameWatcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    frameWatcher.unobserve(target);
    drawFrame(target);
  }
});
for (const file of $$(".file[data-bytes]")) setUpFile(file);
for (const holder of $$(".markdown")) drawMarkdown(holder);
