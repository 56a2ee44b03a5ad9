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
from gatewright.cli.main import COMMANDS, app
from gatewright.cli.preview.installation_file import read_manifest
from gatewright.model.crds import installation_crd
from gatewright.model.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
VALUES = json.loads((ROOT / "helm/gatewright/values.schema.json").read_text())


def blocks(page, *languages):
    return [body for language, body in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def command_lines(program):
    """(page, arguments) of each use, in a block or inline."""
    start = re.compile(rf"(?:\w+=\S+ )*{program} (.*)")
    found = []
    for page in PAGES:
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


def flags_of(command):
    own = {flag for param in command.params for flag in param.opts}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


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


def examples():
    for page in PAGES:
        piped = [text for block in blocks(page, "sh") for text in re.findall(r"<<END\n(.*?)\nEND", block, re.DOTALL)]
        for text in blocks(page, "yaml") + piped:
            # The traffic suite applies the guide's other objects.
            for example in (each for each in yaml.safe_load_all(text) if each.get("kind") in (None, "Installation")):
                yield pytest.param(example, id=f"{page.stem}-{next(iter(example))}")


def test_every_gatewright_command_line_parses():
    for page, words in command_lines("gatewright"):
        try:
            command, rest = resolve(words)
            _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(list(rest))
        except Exception as error:
            pytest.fail(f"{page}: gatewright {shlex.join(words)}: {error!r}")
        assert not left_over, f"{page}: gatewright {shlex.join(words)}"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_section_whose_table_lists_its_own_flags(name):
    sections = prose(ROOT / "docs/cli.md").split("\n## ")
    [section] = [each for each in sections if name in each.partition("\n")[0].split()]
    first_cells = " ".join(re.findall(r"^\| (.*?) \| ", section, re.MULTILINE))
    assert set(re.findall(r"`(--?[a-z][\w-]*)", first_cells)) <= flags_of(resolve([name])[0])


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
def test_every_yaml_example_is_an_installation_or_settings_or_values_of_the_chart(example, tmp_path):
    spec_fields = installation_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    if example.keys() <= spec_fields["properties"].keys():
        head = {"apiVersion": "gatewright.dev/v1alpha1", "kind": "Installation", "metadata": {"name": "kubernetes"}}
        example = head | {"spec": example}
    elif example.keys() <= Settings.model_fields.keys():
        example = {"settings": example}

    if "kind" in example:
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
