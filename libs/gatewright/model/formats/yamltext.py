"""YAML with JSON's types. For what is set here, see test_pyyamls_defaults_misread_what_people_write."""

import re
from typing import Any

import yaml

from gatewright.model.errors import GatewrightError

_TAG = "tag:yaml.org,2002:"
_IMPLICIT = (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"[-+]?(?:0|[1-9][0-9]*|0[0-7]+|0x[0-9a-fA-F]+)", list("-+0123456789")),
    ("float", r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", list("-+0123456789.")),
    ("merge", r"<<", ["<"]),
)


class YamlError(GatewrightError):
    """Text that is not YAML."""


_Loader: Any = type("_Loader", (yaml.CSafeLoader,), {"yaml_implicit_resolvers": {}})
for _name, _pattern, _first in _IMPLICIT:
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"^(?:{_pattern})$"), _first)

_Dumper: Any = type("_Dumper", (yaml.CSafeDumper,), {"ignore_aliases": lambda self, data: True})
_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar(_TAG + "str", text, style="|" if "\n" in text else None)
)


def load_all(text: str | bytes, *, unique_keys: bool = False) -> list[Any]:
    """Every document that holds something. Bytes may be UTF-8 or, with a byte order mark, UTF-16."""
    try:
        documents = yaml.load_all(text, _CarefulLoader if unique_keys else _Loader)
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        # The exception's own text quotes the offending line, which may hold a secret.
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(?<=tag )['\"].*|(?<=alias )['\"].*", "given there", str(error.problem))
        raise YamlError(f"not valid YAML{where}: {problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise YamlError(f"not valid YAML: {str(error).splitlines()[0]}") from None


class _CarefulLoader(_Loader):  # type: ignore[misc]
    """For what people write. PyYAML would silently keep the last of two equal keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value[:80]} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_one(text: str | bytes, *, unique_keys: bool = False) -> Any:
    """The only document, or None when there is none."""
    documents = load_all(text, unique_keys=unique_keys)
    if len(documents) > 1:
        raise YamlError(f"{len(documents)} YAML documents where one was expected")
    return documents[0] if documents else None


def dump(value: Any, *, sort_keys: bool = False) -> str:
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True, width=120)
    return text
