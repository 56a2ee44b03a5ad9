"""Install, upgrade, render and uninstall one release with the real helm program, 3.19 or 4."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gatewright.helm.errors import HelmError, HelmMissing, HelmTimeout
from gatewright.helm.inputs import rebuild_chart, write_kubeconfig, write_post_renderer, write_private
from gatewright.helm.process import DEADLINE, helm_version, run
from gatewright.helm.store import Chart
from gatewright.helm.workspace import KUBECONFIG, workspace
from gatewright.model.formats.yamltext import YamlError
from gatewright.model.istio.release import Pin, Release, parse_manifest
from gatewright.model.objects import Json

__all__ = ["DEADLINE", "HISTORY", "Helm", "HelmError", "HelmMissing", "HelmTimeout", "helm_version"]

HISTORY = 5

_OUR_LABELS = "gatewright.dev/"
_UNTHROTTLED = ("--qps=500", "--burst-limit=1000")
_LABEL = re.compile(r"[A-Za-z0-9./_-]+=[A-Za-z0-9._-]*")


class Helm:
    """One release in one cluster. Cancelling a call stops Helm and waits until it has ended."""

    def __init__(
        self,
        kubeconfig: Json,
        namespace: str,
        release: str,
        *,
        deadline: float = DEADLINE,
        leading: Callable[[], bool] = lambda: True,
    ) -> None:
        self._leading = leading
        self._kubeconfig = kubeconfig
        self._deadline = deadline
        self.namespace = namespace
        self.release = release

    async def deploy(
        self,
        chart: Chart | Release,
        values: Json,
        *,
        previous: Release | None,
        labels: dict[str, str],
        pins: Sequence[Pin] = (),
    ) -> None:
        """Install, or upgrade over `previous`, the last record. It returns once the objects are accepted.

        `values` replace those of `previous`. So do `labels`, as far as they are under gatewright.dev/.
        A Release as `chart` stands for the chart inside that record.
        """
        helm4 = await _is_helm4()
        flags = [*_UNTHROTTLED, "--disable-openapi-validation", "--skip-crds", "--hide-notes"]
        flags += _label_flags(labels, previous)
        if previous is not None:
            flags += ["--reset-values", f"--history-max={HISTORY}"]
        if helm4:
            # Switching a client-side release over would leave its fields with the old manager, never to be removed.
            server_side = previous is None or previous.server_side
            flags += ["--server-side=true", "--force-conflicts"] if server_side else ["--server-side=false"]
        with workspace() as folder:
            renderer, variables = write_post_renderer(folder, pins, as_plugin=helm4) if pins else ([], {})
            verb = "install" if previous is None else "upgrade"
            arguments = [verb, *flags, *renderer, *self._subject(folder, chart, values)]
            await self._run_on_cluster(arguments, folder, variables)

    async def uninstall(self) -> None:
        """Remove the release's objects and records. A missing release is a success."""
        await helm_version()
        with workspace() as folder:
            flags = [*_UNTHROTTLED, "--ignore-not-found", f"--namespace={self.namespace}"]
            await self._run_on_cluster(["uninstall", *flags, "--", self.release], folder, {})

    async def render(
        self,
        chart: Chart | Release,
        values: Json,
        *,
        upgrade: bool,
        kube_version: str | None = None,
        pins: Sequence[Pin] = (),
    ) -> list[Json]:
        """The objects that `deploy` would apply. No cluster is contacted."""
        helm4 = await _is_helm4()
        flags = ["--is-upgrade"] if upgrade else []
        if numbers := re.match(r"v?\d+\.\d+\.\d+", kube_version or ""):
            flags.append(f"--kube-version={numbers[0]}")
        with workspace() as folder:
            # Helm 4 rewrites every document on its way to a post-renderer, so pins cannot be added afterwards.
            renderer, variables = write_post_renderer(folder, pins, as_plugin=helm4) if pins else ([], {})
            arguments = ["template", *flags, *renderer, *self._subject(folder, chart, values)]
            manifest = await run(arguments, folder, deadline=self._deadline, variables=variables)
        try:
            return parse_manifest(manifest)
        except (ValueError, YamlError) as error:
            raise HelmError(
                f"the chart {chart.version} renders something that is no Kubernetes object",
                "Check the extra Helm values.",
            ) from error

    async def _run_on_cluster(self, arguments: list[str], folder: Path, variables: Mapping[str, str]) -> None:
        write_kubeconfig(folder / KUBECONFIG, self._kubeconfig)
        # The kubeconfig names the proxy that we take, if any. Helm must not find another in the environment.
        variables = {**variables, "NO_PROXY": "*"}
        await run(arguments, folder, deadline=self._deadline, variables=variables, leading=self._leading)

    def _subject(self, folder: Path, chart: Chart | Release, values: Json) -> list[str]:
        path = rebuild_chart(chart, folder / "chart") if isinstance(chart, Release) else chart.path.absolute()
        # Helm splits this flag at commas, which the workspace's path may hold; it is also the working directory.
        values_file = write_private(folder / "values.json", values).name
        return [f"--namespace={self.namespace}", f"--values={values_file}", "--", self.release, str(path)]


async def _is_helm4() -> bool:
    return not (await helm_version()).startswith("v3.")


def _label_flags(labels: dict[str, str], previous: Release | None) -> list[str]:
    """Helm carries a record's labels over to the next one unless they are set to null."""
    stale = {key: "null" for key in (previous.labels if previous else ()) if key.startswith(_OUR_LABELS)}
    pairs = [f"{key}={value}" for key, value in (stale | labels).items()]
    for pair in pairs:
        if not _LABEL.fullmatch(pair):
            raise HelmError(f"{pair[:80]!r} is not a valid label for a Helm release")
    return [f"--labels={pair}" for pair in pairs]
