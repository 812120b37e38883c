
// The customer table. A row index is the customer's rank minus one. User text is inserted only as text nodes.
const getElement = id => document.getElementById(id);
const { ids, contacts, columns, energies, price, rules, topics, fired } = JSON.parse(getElement("table-payload").textContent);
const messages = JSON.parse(getElement("messages").textContent);
const formatMessage = (key, parameters) => messages[key].replace(/\{(\w+)\}/g, (_, name) => parameters[name]);
const PAGE_SIZE = 25, MAX_OPTION_COUNT = 2000, MAX_PRINTED_ROW_COUNT = 10000;
const DEFAULT_SORT = "rank", FILTER_NAMES = ["search", "verdict", "kind", "zone", "rule"];
const firingBits = atob(fired), stride = Math.ceil(rules.length / 8);
const allRows = Array.from(ids.keys());
const headers = [...document.querySelectorAll("#table th")];
let filteredRows = allRows, offset = 0, order = { column: DEFAULT_SORT, sign: 1 }, searchKeys;

const hasFired = (row, rule) => firingBits.charCodeAt(row * stride + (rule >> 3)) & (128 >> (rule & 7));
const getLabel = (column, row) => columns[column].labels[columns[column].codes[row]];
const normalizeText = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const formatInteger = number => number.toLocaleString("en");
const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function createCellContent(column, row) {
  if (column === "rank") return formatInteger(row + 1);
  if (column === "id") {
    const link = createElement("a", { href: `#rank-${row + 1}` }, createElement("bdi", {}, ids[row]));
    return contacts[row] ? createElement("div", {}, link, createElement("small", { dir: "auto" }, contacts[row])) : link;
  }
  const text = getLabel(column, row);
  return column === "verdict" ? createElement("span", { className: `badge ${text}` }, messages[text]) : text;
}

function createComparator({ column, sign }) {
  if (column === "rank") return (a, b) => sign * (a - b);
  if (column === "id") return (a, b) => sign * compareNaturally(ids[a], ids[b]);
  const { codes } = columns[column];
  return (a, b) => !codes[a] - !codes[b] || sign * (codes[a] - codes[b]); // empty cells sort last
}

const listActiveFilters = () => FILTER_NAMES.map(getElement).filter(control => control.value.trim());
const getSearchQuery = () => normalizeText(getElement("search").value.trim());

// The URL fragment is the view, then the table's state, as in #overview?zone=North&sort=-score&page=2.
const getViewHash = () => location.hash.split("?")[0];
const getHashQuery = () => location.hash.slice(getViewHash().length + 1);

function saveTableState() {
  const parameters = new URLSearchParams(listActiveFilters().map(({ id, value }) => [id, value]));
  const sort = `${order.sign < 0 ? "-" : ""}${order.column}`;
  if (sort !== DEFAULT_SORT) parameters.set("sort", sort);
  if (offset) parameters.set("page", offset / PAGE_SIZE + 1);
  const hash = parameters.size ? `${getViewHash() || "#overview"}?${parameters}` : getViewHash();
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

function restoreTableState(query) {
  const state = Object.fromEntries(new URLSearchParams(query));
  const [, minus, column] = (state.sort ?? "").match(/^(-?)(.*)/);
  const isSortable = headers.some(header => header.dataset.column === column);
  order = isSortable ? { column, sign: minus ? -1 : 1 } : { column: DEFAULT_SORT, sign: 1 };
  setFilters(Object.fromEntries(FILTER_NAMES.map(name => [name, state[name] ?? ""])));
  const pageIndex = parseInt(state.page) - 1;
  if (pageIndex > 0 && pageIndex * PAGE_SIZE < filteredRows.length) drawTable(pageIndex * PAGE_SIZE);
}

function describeFilter(control) {
  const label = control.parentElement.firstChild.textContent.trim();
  const ruleTitle = control.id === "rule" && rules.find(({ name }) => name === control.value)?.title;
  return `${label}: ${ruleTitle || (control.selectedOptions?.[0].text ?? control.value.trim())}`;
}

function drawSelection() {
  const filters = listActiveFilters();
  const estimatedRows = filteredRows.filter(row => columns.unbilled_kwh.codes[row]);
  const kwh = estimatedRows.reduce((total, row) => total + energies[row], 0);
  const stake = formatMessage(price ? "valueTotal" : "energyTotal", {
    kwh: formatInteger(Math.round(kwh)),
    amount: price && `${formatInteger(Math.round(kwh * price.perKwh))} ${price.currency}`.trim(),
    count: formatInteger(estimatedRows.length),
  });
  const customerCount = formatMessage("customerCount", { count: formatInteger(filteredRows.length) });
  const isSearchPartial = getSearchQuery() && contacts.length && contacts.length < ids.length;
  getElement("selection-name").textContent = filters.map(describeFilter).join(" · ") || messages.allCustomers;
  getElement("selection-total").textContent = estimatedRows.length ? `${customerCount} ${stake}` : customerCount;
  getElement("selection-limit").textContent = isSearchPartial
    ? formatMessage("contactLimit", { rank: formatInteger(contacts.length) }) : "";
  getElement("print-selection").hidden = !filters.length || !filteredRows.length;
  document.body.classList.toggle("filtered", filters.length > 0);
}

function drawRows(start, count) {
  const rows = filteredRows.slice(start, start + count), visible = headers.filter(header => !header.hidden);
  getElement("table").tBodies[0].replaceChildren(...rows.map(row => createElement("tr", {}, ...visible.map(
    header => createElement("td", { className: header.className }, createCellContent(header.dataset.column, row))))));
  getElement("count").textContent = rows.length
    ? formatMessage("rowRange", {
      first: formatInteger(start + 1), last: formatInteger(start + rows.length), total: formatInteger(filteredRows.length),
    })
    : messages.noMatches;
}

function drawTable(newOffset) {
  offset = newOffset;
  drawRows(offset, PAGE_SIZE);
  saveTableState();
  getElement("previous-page").disabled = !offset;
  getElement("next-page").disabled = offset + PAGE_SIZE >= filteredRows.length;
  for (const header of headers) {
    header.ariaSort = header.dataset.column !== order.column ? null : order.sign > 0 ? "ascending" : "descending";
  }
}

function applyFilters() {
  const predicates = ["verdict", "kind", "zone"].filter(name => getElement(name).value).map(name => {
    const { value } = getElement(name);
    return row => getLabel(name, row) === value;
  });
  const rule = rules.findIndex(({ name }) => name === getElement("rule").value);
  if (rule >= 0) predicates.push(row => hasFired(row, rule));
  const query = getSearchQuery();
  if (query) {
    searchKeys ??= allRows.map(row => normalizeText(`${ids[row]}\n${getLabel("zone", row)}\n${contacts[row] ?? ""}`));
    predicates.push(row => searchKeys[row].includes(query));
  }
  filteredRows = allRows.filter(row => predicates.every(test => test(row))).sort(createComparator(order));
  // An exact id match precedes the substring matches.
  const exactIndex = query ? filteredRows.findIndex(row => searchKeys[row].startsWith(`${query}\n`)) : -1;
  if (exactIndex > 0) filteredRows.unshift(...filteredRows.splice(exactIndex, 1));
  drawSelection();
  drawTable(0);
}

// The filters that `filterValues` does not name keep their values.
function setFilters(filterValues) {
  for (const [name, value] of Object.entries(filterValues)) {
    const control = getElement(name);
    control.value = value;
    if (control.options && control.value !== value) control.append(new Option(value, value, false, true));
  }
  applyFilters();
}

for (const name of ["verdict", "kind", "zone"]) {
  const values = columns[name].labels.slice(1, MAX_OPTION_COUNT + 1);
  if (name === "zone") values.sort(compareNaturally);
  getElement(name).append(...values.map(value => new Option(name === "verdict" ? messages[value] : value, value)));
  getElement(name).parentElement.hidden = !values.length;
}
getElement("rule").append(...rules.map(({ name }) => name).sort().map(name => new Option(name, name)));
FILTER_NAMES.forEach(name => getElement(name).addEventListener(name === "search" ? "input" : "change", applyFilters));
getElement("reset").onclick = () => restoreTableState("");
getElement("print-selection").onclick = () => print();
addEventListener("beforeprint", () => {
  if (getElement("overview").hidden || !listActiveFilters().length) return;
  drawRows(0, MAX_PRINTED_ROW_COUNT);
  if (filteredRows.length <= MAX_PRINTED_ROW_COUNT) return;
  getElement("selection-limit").append(" ", formatMessage("printLimit", { count: formatInteger(MAX_PRINTED_ROW_COUNT) }));
});
addEventListener("afterprint", () => {
  drawSelection();
  drawRows(offset, PAGE_SIZE);
});
getElement("previous-page").onclick = () => drawTable(offset - PAGE_SIZE);
getElement("next-page").onclick = () => drawTable(offset + PAGE_SIZE);
for (const header of headers) {
  const { column } = header.dataset, startsDescending = column !== "rank" && header.matches(".number");
  header.hidden = columns[column]?.labels.length === 1;
  header.onclick = () => {
    order = { column, sign: column === order.column ? -order.sign : startsDescending ? -1 : 1 };
    applyFilters();
  };
}
