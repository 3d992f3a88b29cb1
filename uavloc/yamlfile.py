"""The one reader of users' YAML: plain data only, within limits, with errors on one line."""

import re
from pathlib import Path
from typing import Any

import yaml

from uavloc.errors import InputError, LimitError

# A batch of ten thousand jobs, with a few options each, stays inside all three.
MAX_BYTES = 4_000_000
MAX_DEPTH = 32
MAX_NODES = 500_000
"""Keys and values, with every alias counted at its full size."""

_TAG = "tag:yaml.org,2002:"
# PyYAML follows YAML 1.1, where 010 is 8, 1:30 is 90, 1e3 is text and 2024-05-01 is a date. These
# are the core schema of YAML 1.2, except that 007 stays text: as a file name it must keep its zeros,
# and a field that wants a number still reads it as one.
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {  # noqa: RUF012 - PyYAML's own class attribute
        None: [(_TAG + tag, re.compile(f"(?:{form})$")) for tag, form in _PLAIN_SCALARS.items()]
    }

    def __init__(self, text: str | bytes, source: str) -> None:
        super().__init__(text)
        self.source, self.depth, self.nodes = source, 0, 0
        self.sizes: dict[yaml.Node | None, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: int) -> yaml.Node | None:
        is_alias, before = self.check_event(yaml.AliasEvent), self.nodes  # type: ignore[no-untyped-call]
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LimitError(f"{self.source} nests more than {MAX_DEPTH} levels deep: flatten it")
        node = super().compose_node(parent, index)
        self.depth -= 1
        # An alias inside its own anchor has no size yet, and no end.
        self.nodes += self.sizes.get(node, MAX_NODES) if is_alias else 1
        if self.nodes > MAX_NODES:
            raise LimitError(
                f"{self.source} holds more than {MAX_NODES:,} values, aliases included: split it"
            )
        self.sizes[node] = self.nodes - before
        if isinstance(node, yaml.MappingNode) and not is_alias:
            _refuse_repeated_keys(node)
        return node


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)


def parse_yaml(text: str | bytes, name: str) -> Any:
    """The data in `text`; `name` is what errors call it. Bytes are UTF-8, or UTF-16 with a BOM."""
    if len(text) > MAX_BYTES:
        raise LimitError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB for YAML: split it")
    try:
        return _Loader(text, name).get_single_data()
    except InputError:
        raise
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name} is not text ({error.reason}): save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        remedy = "indent with spaces, not tabs" if r"'\t'" in cause else "correct the YAML there"
        raise InputError(f"{name}{line}: {cause}: {remedy}") from None
    except (ValueError, KeyError, AttributeError) as error:  # as from `!!int many`
        raise InputError(f"{name}: a value does not fit its tag ({error}): drop the tag") from None


def read_yaml(path: str | Path) -> Any:
    """The data in a YAML file; None if it is empty."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check the path") from None
    return parse_yaml(content, str(path))
