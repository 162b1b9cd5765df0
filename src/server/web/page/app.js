// Signing in, and from the address to what is shown: #/CATALOG/SCHEMA/TABLE?TAB
import { endToken, get, isSignedIn, linkTo, session, signIn } from "./api.js";
import { byId, counted, html, kindName, notice } from "./dom.js";
import { names } from "./names.js";
import { objectPage } from "./object.js";

const MOST_CARDS = 60;
const NAMES_ON_A_CARD = 4;

let shown; // the object's page, kept while only its tab changes

function schemaCard(schema) {
  const { label, comment, objects } = schema;
  const links = objects.slice(0, NAMES_ON_A_CARD).map((object) =>
    html("li", {},
      html("a", { href: linkTo(object) }, object.name.at(-1)),
      html("span", { class: "kind" }, kindName(object.kind))));
  const more = objects.length - links.length;
  return html("section", { class: "card" },
    html("h2", {}, label),
    comment && html("p", {}, comment),
    html("ul", {}, links),
    more > 0 && html("button", { class: "link", onclick: () => names.search(`${label}.`) }, `${more.toLocaleString()} more`));
}

function overview() {
  const { schemas, objects } = names;
  if (!objects.length) {
    return notice("No tables to show", "Make one with ", html("code", {}, "tarn load"), ", or ask for a grant on one.");
  }
  const views = objects.filter(({ kind }) => kind === "view").length;
  const totals = counted(objects.length - views, "table") + (views ? ` and ${counted(views, "view")}` : "");
  return html("article", {},
    html("h1", {}, "Catalog"),
    html("p", { class: "comment" }, `${totals} in ${counted(schemas.length, "schema")}`),
    html("div", { class: "cards" }, schemas.slice(0, MOST_CARDS).map(schemaCard)),
    schemas.length > MOST_CARDS && html("p", { class: "note" }, "Search to find the other schemas."));
}

async function loadNames() {
  const { principal, schemas } = await get("web/v1/names").catch((error) => {
    if (error.status === 403) return { principal: "", schemas: [] };
    throw error;
  });
  byId("principal").textContent = principal;
  names.fill(schemas);
}

async function route() {
  if (byId("app").hidden) return;
  const address = location.hash;
  const [link, tab] = address.split("?");
  const isHome = link.length <= "#/".length;
  // A link may lead to a table that is newer than the list.
  if (!isHome && !names.find(link)) await loadNames().catch(() => {});
  if (address !== location.hash) return;

  const object = names.find(link);
  const content = byId("content");
  byId("app").classList.toggle("home", isHome);
  document.title = object ? `${object.label} – Tarn` : "Tarn";
  names.mark(object);
  if (!object || shown?.object !== object) {
    shown = object && objectPage(object);
    const missing = () => notice("No such table", "It may have been renamed or dropped, or you have no grant on it.");
    content.replaceChildren(shown?.element ?? (isHome ? overview() : missing()));
    content.scrollTop = 0;
    if (object) content.focus();
  }
  shown?.show(tab);
}

function showDoor(reason = "") {
  shown = undefined;
  names.fill([]);
  byId("search").value = "";
  byId("content").replaceChildren();
  byId("app").hidden = true;
  byId("door").hidden = false;
  byId("refusal").textContent = reason;
  document.title = "Sign in – Tarn";
  byId("sign-in").elements.id.focus();
}

async function enter() {
  await loadNames();
  byId("sign-in").reset();
  byId("door").hidden = true;
  byId("app").hidden = false;
  await route();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const { id, secret } = event.target.elements;
  byId("refusal").textContent = "";
  signIn(id.value.trim(), secret.value.trim())
    .then(enter)
    .catch((error) => (byId("refusal").textContent = error.message));
});
byId("sign-out").addEventListener("click", endToken);
session.addEventListener("end", (event) => showDoor(event.detail));
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  if (!byId("search").checkVisibility()) byId("app").classList.add("home");
  byId("search").focus();
  byId("search").select();
});

if (isSignedIn()) enter().catch((error) => showDoor(error.message));
else showDoor();
