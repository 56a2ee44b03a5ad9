// The side bar: every cluster at a glance, and the health of each service.

import { address } from "./address.js";
import { fill, h, plural, state } from "./dom.js";

const TONES = { Ready: "good", Progressing: "busy", Blocked: "bad", Down: "bad", Idle: "calm" };

export const badge = (name) => state(name, TONES[name] ?? "warn");
export const modeName = (mode) => ({ helm: "Helm", olm: "OLM" })[mode] ?? mode;

export const broken = ({ gateways }) => (gateways ? gateways.counts.Down + gateways.counts.Degraded : 0);

const tally = (items) => `${items.filter((item) => item.state === "Ready").length} of ${items.length} ready`;

export function showFleet({ items, services }, route) {
  fill("fleet-count", tally(items));
  fill("fleet", items.map((cluster) => entry(cluster, route)));
  fill("services-count", tally(services));
  fill("services", services.map(service));
}

function entry(cluster, route) {
  const link = {
    href: address(cluster.name, route.view),
    "aria-current": !route.fleet && cluster.name === route.cluster && "page",
    "data-key": cluster.name,
  };
  const facts = [cluster.version, modeName(cluster.mode), plural(cluster.classes.length, "class", "classes")];
  return h("li", h("a", link,
    h("span.line", h("strong", cluster.name), badge(cluster.state)),
    h("small", cluster.blockers[0]?.reason ?? facts.filter(Boolean).join(" · ")),
    broken(cluster) > 0 && state(plural(broken(cluster), "broken Gateway"), "bad"),
  ));
}

function service({ name, state: health, replicas }) {
  const title = replicas.map((each) => `${each.identity}, ${each.version}, leads ${each.leads}`).join("\n");
  return h("li", { title },
    h("span.line", h("span", name, replicas.length > 1 && h("span.count", `×${replicas.length}`)), badge(health)),
    h("small", replicas.find((each) => each.problem)?.problem),
  );
}
