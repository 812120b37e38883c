
// Routing: the URL fragment selects the visible view, so that the browser's history works.
let currentRow = null; // the row of the open or last opened customer

function createSummaryPage(row) {
  const page = getElement("summary-page").content.cloneNode(true), verdict = getLabel("verdict", row);
  page.querySelector("bdi").textContent = ids[row];
  page.querySelector(".contact").textContent = contacts[row] ?? "";
  page.querySelector(".badge").replaceWith(createCellContent("verdict", row));
  const createRow = (points, content, className = "") => createElement("tr", { className },
    createElement("th", { className: points.startsWith("−") ? "less" : "" }, points), createElement("td", {}, ...[content].flat()));
  const createLink = ({ name, title }) => createElement("a", { href: `#rule-${name}` }, title);
  const firedRules = rules.filter((_, rule) => hasFired(row, rule));
  const scoredRules = firedRules.filter(({ points, topic }) => points && topic);
  // Only suspects have totals, and a rule has only its full amount.
  const getTotal = name => {
    const column = topics.find(({ topic }) => topic === name);
    return column?.labels[column.codes[row]] ?? "";
  };
  const parseTotal = name => Number(getTotal(name).replace("−", "-"));
  const topicNames = [...new Set(scoredRules.map(({ topic }) => topic))].sort((a, b) => parseTotal(b) - parseTotal(a));
  page.querySelector("tbody").append(
    ...firedRules.filter(({ topic }) => !topic).map(rule => createRow(rule.points, createLink(rule), "start")),
    ...topicNames.map(name => createRow(getTotal(name), [
      createElement("h4", {}, name),
      ...scoredRules.filter(({ topic }) => topic === name).map(rule => createElement("div", {}, createLink(rule), ` (${rule.points})`)),
    ])),
    ...firedRules.filter(({ points, topic }) => !points && topic).map(rule => createRow("", createLink(rule))),
    createRow(getLabel("score", row), formatMessage("total", { verdict: messages[verdict] }), "total"));
  return page;
}

function showCustomer(row) {
  currentRow = row;
  const index = filteredRows.indexOf(row);
  const storedPage = getElement(`page-${row + 1}`);
  if (storedPage) getElement("page").innerHTML = storedPage.textContent;
  else getElement("page").replaceChildren(createSummaryPage(row));
  getElement("rank-label").textContent = formatMessage("rank", { rank: formatInteger(row + 1) });
  getElement("previous-customer").disabled = index <= 0;
  getElement("next-customer").disabled = index < 0 || index === filteredRows.length - 1;
}

function returnToTable() {
  const index = filteredRows.indexOf(currentRow);
  if (index >= 0) drawTable(index - index % PAGE_SIZE);
  const link = document.querySelector(`#table a[href="#rank-${currentRow + 1}"]`);
  link?.focus();
  link?.scrollIntoView({ block: "center" });
  currentRow = null;
}

function showView() {
  const rank = Number(getViewHash().match(/^#rank-(\d+)$/)?.[1]), target = getElement(getViewHash().slice(1) || "overview");
  const isCustomerView = rank >= 1 && rank <= ids.length;
  const view = isCustomerView ? getElement("customer") : target?.closest(".view:not(#customer)") ?? getElement("overview");
  if (isCustomerView) showCustomer(rank - 1);
  document.querySelectorAll(".view").forEach(other => { other.hidden = other !== view; });
  document.querySelectorAll("nav a").forEach(link => { link.ariaCurrent = link.hash === `#${view.id}` ? "page" : null; });
  document.body.classList.toggle("one-customer", isCustomerView);
  saveTableState();
  scrollTo(0, 0);
  if (location.hash && !view.contains(document.activeElement)) view.focus({ preventScroll: true });
  if (target?.matches("details")) {
    target.open = true;
    target.firstElementChild.focus();
    target.scrollIntoView({ block: "center" });
  } else if (view.id === "overview" && currentRow !== null) returnToTable();
}

function navigateTo(hash) {
  if (getViewHash() !== hash) history.pushState(null, "", hash);
  showView();
}

const moveSelection = delta => navigateTo(`#rank-${filteredRows[filteredRows.indexOf(currentRow) + delta] + 1}`);
getElement("back").onclick = () => navigateTo("#overview");
getElement("previous-customer").onclick = () => moveSelection(-1);
getElement("next-customer").onclick = () => moveSelection(1);
getElement("print").onclick = () => print();
getElement("table").tBodies[0].onclick = ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) navigateTo(target.closest("tr").querySelector("a").hash);
};
for (const link of document.querySelectorAll("a[data-filter]")) {
  link.onclick = event => {
    event.preventDefault();
    currentRow = null;
    const { filter, value, verdict } = link.dataset;
    setFilters({ ...verdict && { verdict }, [filter]: value });
    navigateTo("#overview");
    getElement(filter).focus();
    getElement("customers").scrollIntoView();
  };
}
getElement("search").onkeydown = ({ key, isComposing }) => {
  if (key !== "Enter" || isComposing) return;
  const query = getSearchQuery(), exactRows = filteredRows.filter(row => normalizeText(ids[row]) === query);
  const matches = exactRows.length ? exactRows : filteredRows;
  if (matches.length === 1) navigateTo(`#rank-${matches[0] + 1}`);
};
addEventListener("keydown", event => {
  if (getElement("customer").hidden || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const button = { Escape: "back", ArrowLeft: "previous-customer", ArrowRight: "next-customer" }[event.key];
  if (button) getElement(button).click();
});
addEventListener("hashchange", () => {
  if (getHashQuery()) restoreTableState(getHashQuery()); // a link within the page has none, and keeps the state
  showView();
});
history.scrollRestoration = "manual";
restoreTableState(getHashQuery());
showView();
