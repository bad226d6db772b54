"""Reads a crew's agents and tasks into plain dictionaries, from Python, YAML or JSON."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluator.project.crewai.constructs import crewai_name, decorated
from evaluator.project.crewai.declarative import agent_file
from evaluator.project.crewai.members import DEFAULT_MANAGER, configs
from evaluator.project.documents import read_document, sequence, table
from evaluator.project.syntax import Function, calls, dotted, keyword, last_name, methods, walk
from evaluator.project.values import ScopedNode

Settings = dict[str, Any]

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_\-]*)}")
_INTERPOLATED = ("role", "goal", "backstory", "description", "expected_output", "output_file")
_MAX_STEPS = 4


@dataclass(frozen=True, kw_only=True)
class CrewSettings:
    """The settings of one crew's tasks and agents, as far as the source shows them."""

    tasks: list[tuple[Settings, Settings]]
    """Each task with its agent. A setting that is computed at run time is left out."""
    agents: list[Settings]
    manager: Settings | None
    """The manager's settings, or None if the process is not hierarchical."""


def placeholders(*settings: Settings) -> list[str]:
    """Return the names of the `{placeholders}` that CrewAI fills in from the inputs."""
    texts = (str(each.get(field, "")) for each in settings for field in _INTERPOLATED)
    return list(dict.fromkeys(name for text in texts for name in _PLACEHOLDER.findall(text)))


def from_definition(file: Path) -> CrewSettings:
    """Read a crew that is declared in a JSON or JSONC file."""
    document = read_document(file)

    def agent(name: Any) -> Settings:
        settings = read_document(agent_file(file, str(name)))
        return {**settings, **table(settings, "settings")}

    tasks = [table(task) for task in sequence(document.get("tasks"))]
    hierarchical = document.get("process") == "hierarchical"
    return CrewSettings(
        tasks=[(task, agent(task.get("agent"))) for task in tasks],
        agents=[agent(name) for name in sequence(document.get("agents"))],
        manager=_manager(agent(document.get("manager_agent")), "manager_agent" in document)
        if hierarchical
        else None,
    )


def from_call(code: ScopedNode, call: ast.Call) -> CrewSettings:
    """Read a `Crew(...)` call. `code` gives the function, class or script around it."""
    process, manager = keyword(call, "process"), keyword(call, "manager_agent")
    chosen = agent_settings(code.at(manager)) if manager else {}
    hierarchical = process is not None and "hierarchical" in ast.unparse(process)
    return CrewSettings(
        tasks=[_task(task) for task in _listed(code, call, "task")],
        agents=[agent_settings(agent) for agent in _listed(code, call, "agent")],
        manager=_manager(chosen, bool(manager)) if hierarchical else None,
    )


def agent_settings(code: ScopedNode) -> Settings:
    return _settings(_constructor_of(code, "Agent"))


def _manager(settings: Settings, own: bool) -> Settings:
    return settings if own else {"role": DEFAULT_MANAGER}


def _listed(code: ScopedNode, crew: ast.Call, kind: str) -> list[ScopedNode]:
    given = keyword(crew, f"{kind}s")
    marked = [m for m in methods(code.scope).values() if decorated(code.module, m, kind)]
    if given and marked and dotted(given) == f"self.{kind}s":
        return [code.at(method) for method in marked]
    return code.at(given).elements() if given else []


def _task(code: ScopedNode) -> tuple[Settings, Settings]:
    task = _constructor_of(code, "Task")
    settings = _settings(task)
    given = []
    if task and isinstance(task.node, ast.Call) and (agent := keyword(task.node, "agent")):
        given.append(task.at(agent))
    if method := methods(code.scope).get(str(settings.get("agent"))):
        given.append(code.at(method))
    outer = code.follow()
    if isinstance(outer.node, ast.Call):  # As in `tasks.research(analyst, topic)`.
        given += map(outer.at, [*outer.node.args, *(word.value for word in outer.node.keywords)])
    agents = (made for each in given if (made := _constructor_of(each, "Agent")))
    return settings, _settings(next(agents, None))


def _constructor_of(code: ScopedNode, kind: str) -> ScopedNode | None:
    """Follow names and function calls back to the constructor call that creates a value."""
    for _ in range(_MAX_STEPS):
        code = code.follow()
        node = code.node
        if isinstance(node, ast.Call) and crewai_name(code.module, node) == kind:
            return code
        if isinstance(node, ast.Call):
            code = _callee(code, node.func)
        elif isinstance(node, Function):
            returns = [n.value for n in walk(node) if isinstance(n, ast.Return) and n.value]
            if len(returns) != 1:
                return None
            code = ScopedNode(code.module, node, returns[0])
    return None


def _callee(code: ScopedNode, function: ast.expr) -> ScopedNode:
    if isinstance(function, ast.Attribute):
        owner = code.at(function.value).follow()
        if isinstance(owner.node, ast.Call):
            owner = owner.at(owner.node.func).follow()
        holder = code.enclosing_class() if dotted(function.value) == "self" else owner.node
        if method := methods(holder).get(function.attr):
            return ScopedNode(owner.module, holder, method)
    return code.at(function)


def _settings(code: ScopedNode | None) -> Settings:
    if code is None or not isinstance(code.node, ast.Call):
        return {}
    settings: Settings = {}
    if config := keyword(code.node, "config"):
        settings |= _configured(code, config)
    for word in code.node.keywords:
        value = code.at(word.value)
        if word.arg in ("output_pydantic", "output_json"):
            settings["fields"] = value.follow()
        elif word.arg and (known := _text(value, exact=word.arg == "role")) is not None:
            settings[word.arg] = known
    return settings


def _text(code: ScopedNode, *, exact: bool) -> Any:
    """Return a literal's value, or else the constant parts of a string, which hold placeholders."""
    node = code.follow().node
    if (value := code.literal()) is not None or exact:
        return value
    if any(last_name(call) == "format" for call in calls(node)):
        return None
    parts = (part.value for part in walk(node) if isinstance(part, ast.Constant))
    return " ".join(part for part in parts if isinstance(part, str)) or None


def _configured(code: ScopedNode, config: ast.expr) -> Settings:
    """Return the section of a YAML file that `config=self.agents_config["name"]` selects."""
    key = code.at(config.slice).literal() if isinstance(config, ast.Subscript) else None
    wanted = "role" if crewai_name(code.module, code.node) == "Agent" else "description"
    sections = (table(read_document(file), str(key)) for file in configs(code.module))
    return next((section for section in sections if wanted in section), {})
