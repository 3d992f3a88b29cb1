"""The one reader of users' YAML: plain data only, within limits, with errors on one line."""

import re
from pathlib import Path
from typing import Any

import yaml

from uavloc.errors import InputError, LimitError
from uavloc.io.text import read_text

# A batch of ten thousand jobs, with a few options each, stays inside all three.
MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_NODES = 500_000
"""Keys and values, with every alias counted at its full size."""

_TAG = "tag:yaml.org,2002:"
# PyYAML follows YAML 1.1, where 010 is 8, 1:30 is 90, 1e3 is text and 2024-05-01 is a date. These
# are the core schema of YAML 1.2, except that 007 stays text: a file name must keep its zeros,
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

    def __init__(self, text: str, source: str) -> None:
        super().__init__(text)
        self.source, self.depth, self.deepest, self.nodes = source, 0, 0, 0
        self.extents: dict[yaml.Node, tuple[int, int]] = {}  # values within, levels below

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self.nodes
        self.depth += 1
        outer_deepest, self.deepest = self.deepest, self.depth
        self._check_limits()
        node = super().compose_node(parent, index)
        # An alias inside its own anchor has no extent yet, and no end.
        nodes, levels = self.extents.get(node, (MAX_NODES, 0)) if is_alias else (1, 0)
        self.nodes, self.deepest = self.nodes + nodes, self.deepest + levels
        self._check_limits()
        self.extents[node] = self.nodes - before, self.deepest - self.depth
        self.depth, self.deepest = self.depth - 1, max(self.deepest, outer_deepest)
        if isinstance(node, yaml.MappingNode) and not is_alias:
            _refuse_repeated_keys(node)
        return node

    def _check_limits(self) -> None:
        if self.deepest > MAX_DEPTH:
            raise LimitError(f"{self.source} nests more than {MAX_DEPTH} levels deep: flatten it")
        if self.nodes > MAX_NODES:
            raise LimitError(
                f"{self.source} holds more than {MAX_NODES:,} values, aliases included: split it"
            )


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value)


def parse_yaml(text: str, name: str) -> Any:
    """The data in `text`; `name` is what errors call it."""
    if len(text) > MAX_BYTES:
        raise LimitError(f"{name} is over the limit of {MAX_BYTES >> 20} MB for YAML: split it")
    try:
        return _Loader(text, name).get_single_data()
    except InputError:
        raise
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name} is not text ({error.reason}): save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{name}{line}: {cause}: {_remedy(cause, text)}") from None
    except (ValueError, LookupError, AttributeError, OverflowError) as error:  # `!!int many`
        raise InputError(f"{name}: a tag or escape does not fit ({error}): remove it") from None


def _remedy(cause: str, text: str) -> str:
    if r"'\t'" in cause:
        return "indent with spaces, not tabs"
    if "escape" in cause:
        return "put a path with backslashes in single quotes"
    if "\N{NO-BREAK SPACE}" in text:
        return "the file has no-break spaces, as text pasted from a page does: retype them"
    return "correct the YAML there"


def read_yaml(path: str | Path) -> Any:
    """The data in a YAML file; None if it is empty."""
    return parse_yaml(read_text(Path(path), MAX_BYTES), str(path))
