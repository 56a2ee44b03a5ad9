"""The page of a CRD's fields, with the words of `kubectl explain`."""

from collections.abc import Iterator

from gatewright.model.objects import Json
from tools.reference.markdown import code, page, table

_BOUNDS = {"minimum": "The least is {}.", "maximum": "The most is {}.", "maxItems": "It takes up to {} items."}


def crd_page(crd: Json, explained_in: str) -> str:
    kind, [version] = crd["spec"]["names"]["kind"], crd["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    blocks = [
        block
        for part in ("spec", "status")
        for block in (f"## {part}", table(("Field", "Type", "Meaning"), _fields(schema["properties"][part], "")))
    ]
    return page(
        f"{kind} fields",
        f"{schema['description']} Its `apiVersion` is `{crd['spec']['group']}/{version['name']}`, and its scope is "
        f"`{crd['spec']['scope']}`. {explained_in} has examples.",
        *blocks,
    )


def _fields(schema: Json, prefix: str) -> Iterator[tuple[str, str, str]]:
    for name, field in schema.get("properties", {}).items():
        notes = [field.get("description", "")]
        notes += ["It is required."] * (name in schema.get("required", ()))
        notes += [text.format(field[key]) for key, text in _BOUNDS.items() if key in field]
        notes += [f"The default is `{field['default']}`."] if "default" in field else []
        yield code(prefix + name), _type(field), " ".join(notes)
        yield from _fields(field.get("items", field), f"{prefix}{name}{'[]' * ('items' in field)}.")


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(code(choice) for choice in field["enum"] if choice)
    if "items" in field:
        return f"list of {_type(field['items'])}"
    return str(field.get("type", "integer or string"))
