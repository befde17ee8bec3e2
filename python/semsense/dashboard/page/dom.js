// Text and tables that stay still under a selection, a pressed button or the keyboard's focus.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// Asking for the selection lays the page out, so this is noted only when it changes.
let selecting = false;
document.addEventListener("selectionchange", () => {
  selecting = !getSelection().isCollapsed;
});
const isSelected = (node) => selecting && getSelection().containsNode(node, true);

export function setText(node, text) {
  if (node.textContent !== text && !isSelected(node)) node.textContent = text;
}

let problem = "";
let problemTimer;
let standing = "";

function showNotice() {
  setText($("#notice"), problem || standing);
  $("#notice").hidden = !(problem || standing);
}

// What holds for as long as the server says so.
export function setNotice(text) {
  standing = text ?? "";
  showNotice();
}

// What went wrong with something that the user did.
export function complain(error) {
  problem = error?.message ?? "";
  showNotice();
  clearTimeout(problemTimer);
  if (error) problemTimer = setTimeout(complain, 8000);
}

export class Table {
  #table;
  #rows = new Map();
  #wanted = null;

  // A column has a `head`, `text(item)`, and perhaps a `kind` of cell and `paint(cell, item)`.
  constructor(table, columns, { key, onPick } = {}) {
    Object.assign(this, { columns, key, onPick });
    this.#table = table;
    if (columns[0].head) {
      const heads = columns.map(({ head, kind }) => element("th", kind, head));
      table
        .createTHead()
        .insertRow()
        .append(...heads);
    }
    this.body = table.createTBody();
    this.empty = table.createCaption();
    for (const event of ["selectionchange", "pointerup"])
      document.addEventListener(event, () => setTimeout(() => this.#flush()));
    if (onPick) this.#listen();
  }

  draw(items, nothing = "", classOf = () => "") {
    this.#wanted = { items, nothing, classOf };
    this.#flush();
  }

  #flush() {
    const selected = isSelected(this.body);
    this.#table.closest("section, aside").classList.toggle("held", selected);
    if (!this.#wanted || selected || this.body.matches(":active")) return;
    const { items, nothing, classOf } = this.#wanted;
    this.#wanted = null;
    const focused = document.activeElement;
    const rows = new Map(items.map((item, i) => [this.key?.(item) ?? `row ${i}`, item]));
    for (const [key, row] of this.#rows) if (!rows.has(key)) row.remove();
    let next = this.body.firstChild;
    for (const [key, item] of rows) {
      const row = this.#rows.get(key) ?? this.#newRow();
      this.#fill(row, item, classOf(item));
      rows.set(key, row);
      if (row === next) next = row.nextSibling;
      else this.body.insertBefore(row, next);
    }
    this.#rows = rows;
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
    if (this.onPick) this.#stopAt(this.body.contains(focused) ? focused.closest("tr") : this.body.firstChild);
    this.empty.hidden = items.length > 0;
    setText(this.empty, nothing);
  }

  // A table is one stop for the Tab key; arrows move within it.
  #stopAt(stop) {
    for (const row of this.body.rows) row.tabIndex = row === stop ? 0 : -1;
  }

  #newRow() {
    const row = element("tr");
    row.append(...this.columns.map(({ kind }) => element("td", kind)));
    return row;
  }

  #fill(row, item, className) {
    row.item = item;
    row.className = className;
    this.columns.forEach(({ text, paint }, i) => {
      const [cell, wanted] = [row.cells[i], text?.(item)];
      if (text && cell.textContent !== wanted) cell.textContent = wanted;
      paint?.(cell, item);
    });
  }

  #listen() {
    this.#table.classList.add("picks");
    this.body.addEventListener("click", ({ target }) => {
      const row = target.closest("tr");
      if (row && !target.closest("button") && !isSelected(this.body)) this.onPick(row.item);
    });
    this.body.addEventListener("keydown", (event) => {
      const row = event.target;
      if (!row.item) return;
      if (event.key === "Enter" || event.key === " ") this.onPick(row.item);
      else if (event.key === "ArrowDown") row.nextSibling?.focus();
      else if (event.key === "ArrowUp") row.previousSibling?.focus();
      else return;
      event.preventDefault();
    });
  }
}
