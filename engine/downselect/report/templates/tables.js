// Sorting and filtering for each table, and a note where it scrolls.

const collator = new Intl.Collator(undefined, { numeric: true });
const COMPARISONS = {
  "<=": (a, b) => a <= b,
  ">=": (a, b) => a >= b,
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  "=": (a, b) => a === b,
};

/** Numbers come before texts, and blank cells are last in either direction. */
function compareCells(a, b, direction) {
  const blanks = !a.textContent - !b.textContent;
  const texts = !a.dataset.number - !b.dataset.number;
  if (blanks || texts) return blanks || texts;
  if (!a.dataset.number) return direction * collator.compare(a.textContent, b.textContent);
  return direction * (Number(a.dataset.number) - Number(b.dataset.number) || 0);
}

function sortBy(table, header) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  const column = header.cellIndex;
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => compareCells(a.cells[column], b.cells[column], direction));
  table.tBodies[0].append(...rows);
}

/** A test of a row: a comparison such as "mass<3" if it names a column, else a search for text. */
function testOf(word, names) {
  const [, name, relation, bound] = word.match(/^(.+?)(<=|>=|<|>|=)(.+)$/) ?? [];
  const column = names.indexOf(name);
  if (column < 0 || Number.isNaN(Number(bound))) {
    return (row) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(word));
  }
  return (row) => COMPARISONS[relation](Number(row.cells[column].dataset.number), Number(bound));
}

/** The words of a query. A comparison is one word, even if its column's name has spaces. */
function wordsOf(query, names) {
  const words = [];
  let rest = query.replace(/\s*(<=|>=|<|>|=)\s*/g, "$1").trim();
  while (rest) {
    const isCompared = (name) => [..."<>="].some((sign) => rest.startsWith(name + sign));
    const column = names.find(isCompared) ?? "";
    const word = column + rest.slice(column.length).split(/\s/)[0];
    words.push(word);
    rest = rest.slice(word.length).trim();
  }
  return words;
}

/** Show the rows that pass every word of the query, and say how many they are. */
function filterBy(table, query) {
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.toLowerCase());
  const tests = wordsOf(query.toLowerCase(), names).map((word) => testOf(word, names));
  const rows = [...table.tBodies[0].rows];
  for (const row of rows) row.hidden = !tests.every((test) => test(row));
  const all = `${rows.length} ${rows.length === 1 ? "row" : "rows"}`;
  if (!tests.length) return `${all}.`;
  return `${rows.filter((row) => !row.hidden).length} of ${all} match “${query}”.`;
}

function scrollNote(box) {
  const ways = [];
  if (box.scrollHeight > box.clientHeight + 1) ways.push("down for more rows");
  if (box.scrollWidth > box.clientWidth + 1) ways.push("sideways for more columns");
  return ways.length ? `Scroll ${ways.join(", and ")}.` : "";
}

for (const listing of document.querySelectorAll(".listing")) {
  const [table, input, count, box, note] = ["table", "input", "output", ".scroll", ".scroll-note"]
    .map((selector) => listing.querySelector(selector));
  for (const header of table.tHead.rows[0].cells) {
    header.addEventListener("click", () => sortBy(table, header));
  }
  const filter = () => (count.value = filterBy(table, input.value));
  input.addEventListener("input", filter);
  filter();
  const observer = new ResizeObserver(() => (note.textContent = scrollNote(box)));
  observer.observe(box);
  observer.observe(table);
}
