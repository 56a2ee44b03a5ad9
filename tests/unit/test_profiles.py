"""Profiles, an Installation's own names, and what `kubectl explain` has to show."""

import pytest

from gatewright.model.api.crds import installation_crd
from gatewright.model.api.installation import InvalidSpec, spec_of
from gatewright.model.registry.accounts import hosted_account
from gatewright.model.settings import Settings


@pytest.mark.parametrize("spelled", ["kubernetes", " Kubernetes"])
def test_no_setting_and_no_name_of_the_kubernetes_profile_says_openshift(spelled):
    settings = Settings(profile=spelled)
    assert "openshift" not in settings.model_dump_json(exclude={"charts", "schema_dir"}).lower()
    assert (settings.operand_namespace, settings.default_class_name, settings.gateway_api_crds) == (
        "gateway-system",
        "gatewright",
        "Managed",
    )


def test_a_setting_beats_the_profile_and_the_installation_beats_both():
    settings = Settings(profile="kubernetes", operand_namespace="edge", revision="blue", gateway_api_crds="unmanaged")
    names = settings.names_for({"spec": {"names": {"revision": "green"}}})
    assert (settings.gateway_api_crds, settings.names.istiod_ref[2:]) == ("Unmanaged", ("edge", "istiod-blue"))
    assert (names.istiod_ref[2:], names.release) == (("edge", "istiod-green"), "gatewright-istiod")
    assert {each["metadata"].get("namespace") for each in hosted_account(names)} == {None, "kube-system", "edge"}


def test_no_revision_is_not_the_revision_called_default():
    without, called = (Settings().names_for({"spec": {"names": {"revision": each}}}) for each in ("", "default"))
    assert (without.istiod_ref.name, called.istiod_ref.name) == ("istiod", "istiod-default")
    assert without.revision == called.revision and without.identity != called.identity


@pytest.mark.parametrize(
    "spec",
    [{"names": {"revision": ""}}, {"adopted": True, "mode": "OLM"}, {"adopted": True, "deletionPolicy": "Uninstall"}],
)
def test_what_does_not_fit_an_adoption_is_refused(spec):
    with pytest.raises(InvalidSpec, match=r"spec: .*adopted istiod"):
        spec_of({"metadata": {"name": "kubernetes"}, "spec": spec})


def test_every_field_has_a_description():
    def bare(schema, path):
        for name, field in (schema.get("items") or schema).get("properties", {}).items():
            yield from [f"{path}.{name}"] * (not field.get("description"))
            yield from bare(field, f"{path}.{name}")

    assert list(bare(installation_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []
