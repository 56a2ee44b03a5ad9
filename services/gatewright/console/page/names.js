// The host names, with search. The inventory announces no changes, so it is read again while it is on show.

import { reader } from "./api.js";
import { $, fill, h, notice, state, table } from "./dom.js";
import { pager } from "./pager.js";

const REFRESH_MS = 2000;
const SLOWEST_REFRESH_MS = 8000; // while the answers stay the same
const REMARKS_SHOWN = 5;

let route = {};
let timer;
let pause = REFRESH_MS;
let lastAnswer;
const pages = pager("names-more", ["Previous", "Next"], () => loadNames());
const source = ({ kind, namespace, name }) => `${kind} ${namespace}/${name}`;
const read = reader("endpoints", show, (message) => fill("names-notices", notice("bad", "Unavailable", message)));

export async function loadNames(to = route) {
  if (to.cluster !== route.cluster) {
    pages.reset();
    for (const id of ["names", "names-count", "names-notices", "names-more"]) fill(id);
  }
  route = to;
  if (route.view !== "names" || document.hidden) return;
  if (!$("console").hidden) {
    const filters = { name: $("names-search").value.trim(), conflicts: $("names-conflicts").checked };
    await read(route.cluster, { ...filters, limit: 100, continue: pages.cursor() });
  }
  later(pause);
}

function later(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(() => loadNames(), milliseconds);
}

function show(page) {
  const answer = JSON.stringify(page);
  pause = answer === lastAnswer ? Math.min(2 * pause, SLOWEST_REFRESH_MS) : REFRESH_MS;
  lastAnswer = answer;
  const remarks = (title, items, count) => [
    items.slice(0, REMARKS_SHOWN).map((each) => notice("warn", title, `${source(each.source)}: ${each.message}`)),
    count > REMARKS_SHOWN && notice("warn", title, `And ${count - REMARKS_SHOWN} more.`),
  ];
  fill("names-count", page.total.toLocaleString(), page.conflicts > 0 && ` · ${page.conflicts} in conflict`);
  fill("names-notices",
    (page.stale || page.condition.status !== "True") && notice("warn", page.condition.reason, page.condition.message),
    remarks("Skipped", page.problems, page.problemCount),
    remarks("No status", page.routesWithoutStatus, page.routesWithoutStatusCount),
  );
  const header = ["Host name", "Type", "Targets", "TTL", "Declared by", "Notes"];
  fill("names", table(header, page.items.map(row), "No host names found."));
  pages.show(page.continue);
}

function row(entry) {
  const rivals = entry.claims.filter((claim) => String(claim.targets) !== String(entry.targets)).slice(0, 3);
  return [
    [h("span.mono", entry.dnsName), h("small", entry.setIdentifier)],
    entry.recordType,
    h("span.mono", entry.targets.join(", ")),
    entry.recordTTL || "",
    [source(entry.source), rivals.map((claim) => h("small", `${source(claim)} wants ${claim.targets.join(", ")}`))],
    [
      entry.conflict && state("conflict", "bad"),
      ["stale", "unconfirmed", "truncated"].map((flag) => entry[flag] && state(flag, "warn")),
    ],
  ];
}

for (const id of ["names-search", "names-conflicts"]) {
  $(id).addEventListener("input", () => {
    pages.reset();
    later(120);
  });
}
document.addEventListener("visibilitychange", () => loadNames());
