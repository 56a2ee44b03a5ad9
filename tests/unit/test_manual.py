"""The manual names only commands, flags, targets, files and pages that exist, and its examples are accepted."""

import importlib
import json
import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from gatewright.bus.permissions import READS, SERVICES
from gatewright.cli.main import app
from gatewright.cli.preview.installation_file import read_manifest
from gatewright.model.api.crds import fleet_crd, installation_crd
from gatewright.model.api.fleet import fleet_spec_of
from gatewright.model.settings import Settings
from tools.generate import generated
from tools.reference.markdown import MARK

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
OWN_KINDS = ("Installation", "Fleet")
VALUES = json.loads((ROOT / "helm/gatewright/values.schema.json").read_text())


def blocks(page, *languages):
    return [body for language, body in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def command_lines(program):
    """(page, arguments) of each use on a written page, in a block or inline."""
    start = re.compile(rf"(?:\w+=\S+ )*{program} (.*)")
    found = []
    for page in (each for each in PAGES if not each.read_text().startswith(MARK)):
        typed = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
        typed += [line[2:] for block in blocks(page, "console") for line in block.splitlines() if line[:2] == "$ "]
        matches = filter(None, map(start.fullmatch, typed + spans(prose(page))))
        found += [(page.name, shlex.split(re.split(" [|>] ", match[1])[0], comments=True)) for match in matches]
    assert found
    return found


def resolve(words):
    """The innermost command that the words name, and the words after it."""
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        _, command, words = command.resolve_command(typer.Context(command), words)
    return command, words


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unknown_keys(value, schema, path=""):
    """Those that Helm would refuse."""
    if "$ref" in schema:
        schema = VALUES["definitions"][schema["$ref"].rpartition("/")[2]]
    for key, inner in value.items() if isinstance(value, dict) else ():
        below = schema.get("properties", {}).get(key, schema.get("additionalProperties", True))
        if below is False:
            yield f"{path}/{key}"
        elif below is not True:
            yield from unknown_keys(inner, below, f"{path}/{key}")


def unknown_fields(value, schema, path=""):
    """Those that the API server would refuse."""
    if isinstance(value, list):
        for item in value:
            yield from unknown_fields(item, schema.get("items", {}), path)
    elif isinstance(value, dict) and "properties" in schema:
        for key, inner in value.items():
            if key in schema["properties"]:
                yield from unknown_fields(inner, schema["properties"][key], f"{path}/{key}")
            else:
                yield f"{path}/{key}"


def examples():
    for page in PAGES:
        piped = [text for block in blocks(page, "sh") for text in re.findall(r"<<END\n(.*?)\nEND", block, re.DOTALL)]
        for text in blocks(page, "yaml") + piped:
            # The traffic suite applies the guide's other objects.
            for example in (each for each in yaml.safe_load_all(text) if each.get("kind") in (None, *OWN_KINDS)):
                yield pytest.param(example, id=f"{page.stem}-{next(iter(example))}")


def test_every_gatewright_command_line_parses():
    for page, words in command_lines("gatewright"):
        try:
            command, rest = resolve(words)
            _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(list(rest))
        except Exception as error:
            pytest.fail(f"{page}: gatewright {shlex.join(words)}: {error!r}")
        assert not left_over, f"{page}: gatewright {shlex.join(words)}"


def test_the_written_pages_stay_under_22000_words():
    """Counted as `wc -w` counts them."""
    written = {ROOT / "README.md", *(ROOT / "docs").rglob("*.md")} - generated().keys()
    assert sum(len(page.read_text().split()) for page in written) < 22_000


def test_the_generated_pages_are_current():
    pages = {path: text for path, text in generated().items() if path.suffix == ".md"}
    marked = {page: page.read_text() for page in PAGES if page.read_text().startswith(MARK)}
    assert pages and marked == pages, "run `python -m tools.generate`"


def test_the_help_of_serve_lists_every_setting_under_a_heading():
    serve, _ = resolve(["serve"])
    parts = re.split(r"^(\S.*):$", serve.get_help(typer.Context(serve)), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    headings = {flag: name for name, text in sections.items() for flag in re.findall(r"^  --([\w-]+)", text, re.M)}

    expected = {"group": "Options", "nats-url": "NATS", "hub": "Istio", "release": "Names"}
    assert {flag: headings[flag] for flag in expected} == expected
    grouped = {flag.replace("-", "_") for flag, heading in headings.items() if heading != "Options"}
    assert grouped == Settings.model_fields.keys() - {"nats_password"}


def test_every_page_that_the_code_names_exists():
    files = [file for folder in ("libs", "services", "helm", "deploy") for file in (ROOT / folder).rglob("*.*")]
    texts = [file.read_text() for file in files if file.suffix in (".py", ".yaml", ".tpl", ".txt")]
    named = {page for text in texts for page in re.findall(r"\bdocs/[\w-]+\.md", text)}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_every_make_target_exists():
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = [(page, word) for page, words in command_lines("make") for word in words if "=" not in word]
    assert [(page, word) for page, word in named if word not in targets] == []


def test_every_relative_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in prose(PAGES[0])] == []


def test_every_source_file_that_is_named_exists():
    folders = ("libs", "services", "tests", "tools", "benchmarks", "deploy")
    files = [file.as_posix() for folder in folders for file in (ROOT / folder).rglob("*.py")]
    named = [(page.name, span) for page in PAGES for span in spans(prose(page)) if re.fullmatch(r"[\w/]+\.py", span)]
    assert [(page, span) for page, span in named if not any(file.endswith(f"/{span}") for file in files)] == []


@pytest.mark.parametrize("example", list(examples()))
def test_every_yaml_example_is_an_installation_a_fleet_settings_or_values_of_the_chart(example, tmp_path):
    spec_fields = installation_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    if example.keys() <= spec_fields["properties"].keys():
        head = {"apiVersion": "gatewright.dev/v1alpha1", "kind": "Installation", "metadata": {"name": "kubernetes"}}
        example = head | {"spec": example}
    elif example.keys() <= Settings.model_fields.keys():
        example = {"settings": example}

    if example.get("kind") == "Fleet":
        fleet_spec_of(example)
        schema = fleet_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        assert list(unknown_fields(example["spec"], schema["properties"]["spec"])) == []
    elif "kind" in example:
        (tmp_path / "example.yaml").write_text(yaml.safe_dump(example))
        assert read_manifest(str(tmp_path / "example.yaml"), None)["spec"].keys() == example["spec"].keys()
    else:
        Settings.model_validate(example.get("settings", {}))
        assert list(unknown_keys(example, VALUES)) == []


@pytest.mark.parametrize("name", [name for name in SERVICES if not name.startswith("watcher-")])
def test_no_step_of_adding_a_service_was_left_out(name):
    """The sandbox's bus has no users, so a missing permission would show only once deployed."""
    service = getattr(importlib.import_module(f"gatewright.{name}.service"), name.title())
    assert {kind.watcher for kind in service.kinds} <= set(READS.get(name, ["platform"]))
    assert name in yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert f"- {name}:8080" in (ROOT / "deploy/compose/prometheus.yaml").read_text()
    assert f"gatewright.{name}\n" in (ROOT / ".importlinter").read_text()
