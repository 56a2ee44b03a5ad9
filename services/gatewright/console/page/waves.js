// The Fleets: each in the side bar, and one with its waves.

import { address } from "./address.js";
import { $, ago, card, fill, h, notice, plural, prose, state, table } from "./dom.js";

const TONES = {
  Ready: "good", Done: "good", Updated: "good", Failed: "bad", Halted: "bad",
  Unknown: "warn", AwaitingApproval: "warn", Paused: "warn", Waiting: "calm", Pending: "calm",
};
const badge = (name) => state(name, TONES[name] ?? "busy");
const tone = (fleet) => TONES[fleet.reason] ?? TONES[fleet.state] ?? "busy";

export function showFleets({ items }, route) {
  $("fleets-nav").hidden = !items.length;
  fill("fleets", items.map((fleet) => entry(fleet, route)));
  if (!route.fleet) return;
  const fleet = items.find((each) => each.name === route.fleet);
  document.title = `Fleet ${route.fleet} · Gatewright`;
  fill("fleet-page", fleet ? page(fleet) :
    h("div.heading", h("h1", route.fleet), h("span.quiet", "There is no Fleet of this name.")));
}

function entry(fleet, route) {
  const link = {
    href: `#${new URLSearchParams({ fleet: fleet.name })}`,
    "aria-current": fleet.name === route.fleet && "page",
    "data-key": fleet.name,
  };
  return h("li", h("a", link,
    h("span.line", h("strong", fleet.name), state(fleet.state, tone(fleet))),
    h("small", `${fleet.reason} · ${fleet.updated} of ${fleet.total} updated`),
  ));
}

function page(fleet) {
  const { name, reason, message, warnings, rollout, waves, clusters } = fleet;
  const waveRows = waves.map((wave) => [
    h("span.mono", wave.name),
    badge(wave.state),
    [h("progress", { value: String(wave.updated), max: wave.total || 1, "aria-hidden": "true" }),
      ` ${wave.updated} of ${wave.total}`],
    wave.failed > 0 && state(String(wave.failed), "bad"),
    prose(wave.waitingFor),
  ]);
  const clusterRows = clusters.map((each) => [
    h("a.mono", { href: address(each.name, "rollout"), "data-key": each.name }, each.name),
    each.wave, badge(each.state), prose(each.message),
  ]);
  const about = rollout && [
    [rollout.version, rollout.aborted && "aborted", "begun "].filter(Boolean).join(" · "),
    ago(rollout.started),
  ];
  return [
    h("div.heading", h("h1", name), state(fleet.state, tone(fleet)),
      h("span.quiet", `Fleet of ${plural(fleet.total, "cluster")}`)),
    h("div", notice(tone(fleet), reason, message), warnings.map((warning) => notice("warn", "Warning", warning))),
    h("div.stack",
      card("Waves", about, table(["Wave", "State", "Updated", "Failed", "Waiting for"], waveRows, "None yet.", "cards")),
      card("Changing or failed", clusters.length,
        table(["Cluster", "Wave", "State", "Note"], clusterRows, "No cluster is changing, and none has failed.", "cards"))),
  ];
}
