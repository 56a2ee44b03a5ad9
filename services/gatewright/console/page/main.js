// Ties the page together: the address, the live stream, the token, the theme and the keys.

import { address } from "./address.js";
import { sentence, stream, token } from "./api.js";
import { showCluster, showNoCluster } from "./cluster.js";
import { $, fill, h, prose } from "./dom.js";
import { showFleet } from "./fleet.js";
import { enterGateways } from "./gateways.js";
import { loadHistory } from "./history.js";
import { loadNames } from "./names.js";
import { showFleets } from "./waves.js";
import { enterWhy } from "./why.js";

const VIEWS = {
  overview: "Overview", history: "History", names: "Host names", objects: "Objects", watches: "Watches",
  gateways: "Gateways", rollout: "Rollout",
};
const THEMES = ["auto", "light", "dark"];
const RETRY_MS = 1500;

let route = {};
let fleet;
let fleets;
let shownCluster;
let connection;
let retry;

function navigate() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const before = route.cluster;
  route = {
    cluster: asked.get("cluster")?.slice(0, 253) || fleet?.items[0].name || "",
    view: Object.hasOwn(VIEWS, asked.get("view")) ? asked.get("view") : "overview",
    fleet: asked.get("fleet")?.slice(0, 253),
  };
  $("fleet-page").hidden = !route.fleet;
  fill("tabs", Object.entries(VIEWS).map(([view, title]) =>
    h("a", { href: address(route.cluster, view), "aria-current": view === route.view && "page", "data-key": view }, title)));
  for (const view in VIEWS) $(`view-${view}`).hidden = view !== route.view;
  if (fleet) showFleet(fleet, route);
  if (route.cluster !== before) {
    showNoCluster(route.cluster, true);
    connect();
  } else if (fleet) {
    loadHistory(route);
  }
  if (!route.fleet && shownCluster?.name === route.cluster && route.cluster === before) showCluster(shownCluster);
  if (fleets) showFleets(fleets, route);
  if (route.cluster) for (const enter of [loadNames, enterGateways, enterWhy]) enter(route);
}

const handlers = {
  fleet(body) {
    fleet = body;
    $("sign-in").hidden = true;
    $("console").hidden = false;
    showLink("Live", "good");
    if (!route.cluster) return navigate();
    showFleet(fleet, route);
    if (fleet.items.some((item) => item.name === route.cluster)) return;
    shownCluster = undefined;
    showNoCluster(route.cluster, false);
  },
  fleets: (body) => showFleets((fleets = body), route),
  cluster(body) {
    shownCluster = body;
    if (!route.fleet) showCluster(body);
  },
  history: () => loadHistory(route),
  problem: (body) => showLink("No data", "bad", sentence(body)),
};

async function connect() {
  connection?.abort();
  clearTimeout(retry);
  const mine = (connection = new AbortController());
  $("sign-out").hidden = !token.get();
  const error = await stream(route.cluster, mine, (name, body) => mine === connection && handlers[name]?.(body))
    .catch((thrown) => thrown);
  if (mine !== connection) return;
  if ([401, 403].includes(error?.status)) return askForToken(token.get() && error.message);
  showLink("Reconnecting", "warn", error?.status ? error.message : "The console cannot be reached. Trying again.");
  retry = setTimeout(connect, RETRY_MS);
}

/** What is on show while there is a problem may be out of date, so it is dimmed. */
function showLink(text, tone, problem = "") {
  fill("link", text);
  $("link").className = `state ${tone}`;
  fill("problem", prose(problem));
  $("problem").hidden = !problem;
  $("console").classList.toggle("stale", Boolean(problem));
}

function askForToken(refusal) {
  token.set("");
  showLink("Signed out", "calm");
  fill("refusal", refusal);
  $("refusal").hidden = !refusal;
  $("console").hidden = $("sign-out").hidden = true;
  $("sign-in").hidden = false;
  $("token").focus();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
  fill("theme", `Theme: ${theme}`);
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const given = $("token").value.trim().replace(/^bearer\s+/i, "");
  $("token").value = "";
  if (!/^[!-~]{1,16384}$/.test(given)) return askForToken("That is not a token.");
  token.set(given);
  connect();
});
$("sign-out").addEventListener("click", () => {
  token.set("");
  location.reload();
});
$("skip").addEventListener("click", () => $("main").focus());
$("theme").addEventListener("click", () => {
  setTheme(THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length]);
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select") || !fleet) return;
  const view = event.key === "/" ? "names" : Object.keys(VIEWS)[event.key - 1];
  if (!view) return;
  event.preventDefault();
  history.pushState(null, "", address(route.cluster, view));
  navigate();
  if (event.key === "/") $("names-search").focus();
});
// A tab in the background lets go, so that the console can rest and the browser's few connections stay free.
document.addEventListener("visibilitychange", () => {
  if (!$("sign-in").hidden) return;
  if (!document.hidden) return connect();
  connection?.abort();
  connection = undefined;
  clearTimeout(retry);
});
addEventListener("hashchange", navigate);

setTheme(THEMES.find((theme) => theme === localStorage.getItem("theme")) ?? "auto");
navigate();
