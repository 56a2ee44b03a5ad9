// One cluster: its state, classes and conditions, istiod's objects, and its watches.

import { $, ago, card, fill, h, notice, plural, prose, state, table } from "./dom.js";
import { badge, broken, modeName } from "./fleet.js";
import { rollout } from "./rollout.js";

const BROKEN_SHOWN = 3;
const WATCH_TONES = { synced: "good", syncing: "busy", absent: "calm", failing: "bad" };

export function showNoCluster(name, known) {
  $("cluster").hidden = true;
  document.title = name ? `${name} · Gatewright` : "Gatewright";
  fill("heading", h("h1", name), h("span.quiet", known ? "Loading" : "The fleet has no cluster of this name."));
}

export function showCluster(cluster) {
  $("cluster").hidden = false;
  document.title = `${cluster.name}: ${cluster.state} · Gatewright`;
  const place = cluster.local ? "Gatewright runs here" : "Hosted cluster";
  fill("heading", h("h1", cluster.name), badge(cluster.state), h("span.quiet", place));
  const tone = { Progressing: "busy", Blocked: "bad" }[cluster.state] ?? "warn";
  const worst = cluster.gateways?.broken.slice(0, BROKEN_SHOWN) ?? [];
  fill("notices",
    worst.map(({ namespace, name, state: health, problems: [{ message }] }) =>
      notice(health === "Down" ? "bad" : "warn", health, `Gateway ${namespace}/${name}: ${message}`)),
    cluster.blockers.map(({ reason, message }) => notice(tone, reason, message)),
    cluster.warnings.map((warning) => notice("warn", "Warning", warning)),
  );
  fill("facts", facts(cluster).map(([label, value, detail]) =>
    h("div.card", h("dt", label), h("dd", value, h("small", detail)))));
  fill("classes", classes(cluster));
  fill("view-rollout", rollout(cluster.rollout));
  fill("view-objects", objects(cluster));
  fill("view-watches", watches(cluster));
}

function facts(cluster) {
  const { state: health, version, wantedVersion, sample, istiod, mode, revision, suspended, classes, crds } = cluster;
  const gateways = classes.reduce((sum, each) => sum + each.gateways, 0);
  const fits = [version, version.replace(/\.\d+$/, "-latest")].includes(wantedVersion);
  const wanted = wantedVersion && !fits ? `wants ${wantedVersion}` : version && "as wanted";
  const owners = [...new Set(Object.values(crds))].join(", ");
  if (health === "Unknown" && !version && !classes.length) return [];
  return [
    ["Istio", version || "Not installed", sample ? "the sample chart, not Istio" : wanted],
    ["istiod", istiod ? `${istiod.available} of ${istiod.wanted}` : "None",
      istiod && (istiod.rolling ? "available, rolling out" : "available")],
    ["Mode", modeName(mode) || "Unknown", suspended ? "suspended" : revision > 0 && `release revision ${revision}`],
    ["Gateways", gateways,
      broken(cluster) ? `${broken(cluster)} broken` : `in ${plural(classes.length, "class", "classes")}`],
    ["Istio CRDs", Object.keys(crds).length, owners && `owner: ${owners}`],
  ];
}

function classes(cluster) {
  const cards = cluster.classes.map((each) => {
    const about = `GatewayClass · ${plural(each.gateways, "Gateway")}${each.deleting ? " · being deleted" : ""}`;
    return card(each.name, about, conditions(each.conditions));
  });
  const none = cluster.state === "Unknown"
    ? "Not known."
    : "No GatewayClass has Gatewright's controller name. Create one, and istiod is installed.";
  return [
    cards.length ? cards : card("GatewayClasses", "", h("p.empty", none)),
    cluster.conditions.length > 0 && card(cluster.name, "Installation", conditions(cluster.conditions)),
    cluster.sources.length > 0 && card("Settings", "where each came from",
      table(["Field", "From"], cluster.sources.map(({ field, source }) => [h("span.mono", field), source]))),
  ];
}

function conditions(list) {
  return h("ul.conditions", list.map(({ type, status, healthy, reason, message, lastTransitionTime }) => h("li",
    state(status, { true: "good", false: "bad" }[healthy] ?? "warn"),
    h("span", h("strong", type), " ", h("span.count", reason)),
    ago(lastTransitionTime),
    message && h("p", prose(message)),
  )));
}

function objects({ objects, crds, istiod }) {
  const rows = objects.map((each) => [
    each.kind,
    [h("span.mono", each.name), " ", each.deleting && state("being deleted", "warn")],
    each.namespace,
    each.lastWriter,
    ago(each.created),
  ]);
  const owners = Object.entries(crds).sort().map(([name, owner]) => [h("span.mono", name), owner]);
  return [
    card("istiod's objects", [rows.length, istiod?.image && ` · ${istiod.image}`],
      table(["Kind", "Name", "Namespace", "Last written by", "Created"], rows, "None seen.")),
    card("Istio CRDs", owners.length, table(["Name", "Owner"], owners, "The installer reports none.")),
  ];
}

function watches(cluster) {
  return [...new Set(cluster.watches.map((watch) => watch.watcher))].map((group) => {
    const own = cluster.watches.filter((watch) => watch.watcher === group);
    const rows = own.map((watch) => [
      [watch.key, h("small", prose(watch.reason))],
      watch.state !== "absent" && watch.objects.toLocaleString(),
      state(watch.state, WATCH_TONES[watch.state]),
    ]);
    return card(`watcher-${group}`, plural(own.length, "watch", "watches"), table(["Kind", "Objects", "State"], rows));
  });
}
