"""Reads YAML, keeping each value as it was typed and the line of every key and item."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from evaluator.errors import BadSuite, BadUsage, FileMistake
from evaluator.schema import UnquotedScalar
from evaluator.suite.yaml_slips import describe_lone_key, has_no_colon, slips_in
from evaluator.text import decode

KeyPath = tuple[str | int, ...]
"""A path of keys and indexes into a document."""

LARGEST_FILE = 20 * 2**20
DEEPEST = 40
MOST_VALUES = 2_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_END = re.compile("[\n\x85\u2028\u2029]")
_TAG = "tag:yaml.org,2002:"
_PASTED = {
    r"^[ -]*(\w+:)?\u00a0": "Some lines have no-break spaces: type them again as spaces.",
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^```": "Take out the code fence.",
}
_HINTS = {
    "scanning an alias": "Put quotes round text that starts with *.",
    "mapping values are not allowed": 'Put quotes round text that holds ": ".',
    "cannot start any token": "Indent with spaces, and quote text that starts with @, ` or %.",
    "tab character": "Indent with spaces, not tabs.",
    "unknown escape": "Use single quotes round text with a backslash.",
    "undefined alias": "Put quotes round text that starts with *.",
    "nesting depth": "Flatten it.",
    "another document": "Keep to one document: remove the second `---`.",
}


@dataclass
class YamlDocument:
    """A parsed YAML file, with the line of each value and the mistakes found in it so far."""

    file: Path
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    mistakes: list[FileMistake] = field(default_factory=list)
    source: list[str] = field(default_factory=list, repr=False)
    """The text of each line."""

    def line(self, where: KeyPath) -> int:
        """Return the line of the value at that path, or of the nearest value that encloses it."""
        while where and where not in self.lines:
            where = where[:-1]
        return self.lines.get(where, 1)

    def add_mistake(self, where: KeyPath, message: str) -> None:
        """Record a mistake at the line of the value at that path."""
        self.mistakes.append(FileMistake(self.file, self.line(where), message))


def read_text(path: Path) -> str:
    """Read a text file that the user wrote. Raises BadUsage if it is unreadable or too large."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise BadUsage(f"{path} is over the limit of {LARGEST_FILE >> 20} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        is_table = path.suffix.lower() in (".csv", ".tsv")
        how = ': in Excel, choose "CSV UTF-8", or use the .xlsx itself' if is_table else ""
        message = f"this is not UTF-8. Save the file as UTF-8{how}."
        raise BadSuite([FileMistake(path, line, message)]) from None


def read_document(path: Path) -> YamlDocument:
    """Read a YAML file. Raises BadSuite if its syntax is wrong or it exceeds a limit."""
    text = read_text(path)
    document = YamlDocument(path, source=_LINE_END.split(text))
    try:
        _refuse_excess(text, path)
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        raise BadSuite([_syntax_mistake(path, text, error)]) from None
    document.data = root and _build(document, root, ())
    return document


def _refuse_excess(text: str, path: Path) -> None:
    """Refuse a document that is too deep or too large, before building it expands its aliases."""
    values, sizes = 0, dict[str, int]()
    # For each open collection: its anchor, and the count of values where it started.
    enclosing: list[tuple[str, int]] = []
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        values += sizes.get(event.anchor or "", 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor or "", values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = enclosing.pop()
            sizes[anchor] = values - start
        if len(enclosing) > DEEPEST:
            raise _too_deep(path, line)
        if values > MOST_VALUES:
            message = f"with its aliases expanded, this file has over {MOST_VALUES:,} values."
            raise BadSuite([FileMistake(path, line, f"{message} Use a dataset.")])


def _too_deep(path: Path, line: int) -> BadSuite:
    return BadSuite(
        [FileMistake(path, line, f"this is nested over {DEEPEST} levels deep. Flatten it.")]
    )


def _syntax_mistake(path: Path, text: str, error: yaml.YAMLError) -> FileMistake:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line, problem = error.problem_mark.line + 1, error.problem or ""
        if error.context and error.context_mark:
            problem += f" ({error.context}, from line {error.context_mark.line + 1})"
    else:
        line = text.encode().count(b"\n", 0, getattr(error, "position", 0)) + 1
        problem = getattr(error, "reason", str(error))
    hints = (hint for sign, hint in _HINTS.items() if sign in problem)
    hint = next(hints, "Check the indentation, brackets and quotes here.")
    for pasted, remedy in _PASTED.items():
        if re.search(pasted, text, re.MULTILINE):
            hint = remedy
    return FileMistake(path, line, f"this is not valid YAML: {problem}. {hint}")


def _build(document: YamlDocument, node: yaml.Node, where: KeyPath) -> Any:
    line = document.lines.setdefault(where, node.start_mark.line + 1)
    if len(where) > DEEPEST:  # An alias may hold itself.
        raise _too_deep(document.file, line)
    if not node.tag.startswith(_TAG) or "python" in node.tag:
        document.add_mistake(
            where, f"the tag {node.tag} means nothing here. Quote text that starts `!`."
        )
    slips = [FileMistake(document.file, *slip) for slip in slips_in(node, document.source)]
    document.mistakes += slips
    if (
        slips and isinstance(node, yaml.ScalarNode) and node.style
    ):  # It must not be reported a second time.
        return node.value.replace("\b", "")
    if isinstance(node, yaml.SequenceNode):
        return [_build(document, item, (*where, i)) for i, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _build_mapping(document, node, where)
    if node.tag == _TAG + "null":
        return None
    return node.value if getattr(node, "style", None) else UnquotedScalar(node.value)


def _build_mapping(document: YamlDocument, node: yaml.MappingNode, where: KeyPath) -> Any:
    built: dict[str, Any] = {}
    earlier = None
    for name, (key, value) in _entries(document, node, 0, {}).items():
        document.lines[(*where, name)] = key.start_mark.line + 1
        # Only `env` has a use for a name with no value: it passes that variable through.
        is_variable = where == ("env",) and name.isidentifier()
        if value.value == "" and not is_variable and has_no_colon(key, document.source):
            document.add_mistake((*where, name), describe_lone_key(key, earlier, document.source))
            if len(node.value) == 1:  # Go on with the text that was meant, to report it only once.
                return f"{{{name}}}"
            continue
        built[name], earlier = _build(document, value, (*where, name)), value
    return built


_Entries = dict[str, tuple[yaml.Node, yaml.Node]]


def _entries(
    document: YamlDocument, node: yaml.MappingNode, merges: int, seen: dict[int, _Entries]
) -> _Entries:
    """Return a mapping's entries. Its own keys override those that it merges in with `<<`."""
    if id(node) in seen:
        return seen[id(node)]
    if merges > DEEPEST:
        raise _too_deep(document.file, node.start_mark.line + 1)
    own: _Entries = {}
    merged: _Entries = {}
    for key, value in node.value:
        problem = None
        if key.tag == _TAG + "merge":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(source, yaml.MappingNode):
                    merged = _entries(document, source, merges + 1, seen) | merged
                else:
                    problem = "`<<` merges mappings only."
        elif not isinstance(key, yaml.ScalarNode):
            problem = "a key must be text. Put quotes round a value that starts with `{`."
        elif key.value in own:
            first = own[key.value][0].start_mark.line + 1
            problem = f"`{key.value}` is given twice, here and on line {first}. Keep one."
        else:
            own[key.value] = key, value
        if problem:
            document.mistakes.append(FileMistake(document.file, key.start_mark.line + 1, problem))
    return seen.setdefault(id(node), merged | own)
