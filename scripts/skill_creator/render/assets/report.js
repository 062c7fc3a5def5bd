
// What a script adds to a report: feedback, sorting and a filter.

function setUpFeedback(boxes) {
  const filled = () => boxes.filter((box) => box.value.trim());
  const tally = () => {
    $("#reviewed").textContent = `Feedback on ${filled().length} of ${boxes.length}`;
    $("#export").disabled = !filled().length;
  };
  for (const box of boxes) {
    box.value = recall(`feedback ${box.dataset.key}`) ?? "";
    box.addEventListener("input", () => {
      remember(`feedback ${box.dataset.key}`, box.value);
      tally();
    });
  }
  $("#export").addEventListener("click", () => {
    const reviews = filled().map((box) => {
      const about = JSON.parse(box.dataset.about);
      return { case: about.case, prompt: about.prompt, feedback: box.value.trim() };
    });
    const { skill_name } = JSON.parse(boxes[0].dataset.about);
    download("feedback.json", { format_version: FORMAT_VERSION, skill_name, reviews });
  });
  tally();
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
  const rows = [...table.tBodies[0].rows].map((row) => [row, row.textContent.toLowerCase()]);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const [row, text] of rows) row.hidden = !words.every((word) => text.includes(word));
    const shown = rows.filter(([row]) => !row.hidden).length;
    $("#matches").textContent = input.value ? `${shown} of ${rows.length}` : "";
  });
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
