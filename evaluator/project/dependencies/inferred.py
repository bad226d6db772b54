"""Dependencies of a project that declares none.

Only well-known imports count. To install whatever shares a name with an import would run a
stranger's code on the strength of a typo.
"""

import re
from pathlib import Path

from evaluator.project.files import project_files
from evaluator.project.frameworks import requirements

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import|import[ \t]+([\w., \t]+))", re.M)
_PROVIDER = re.compile(r"""(?:["']|llm:[ \t]*)([a-z_]+)/[\w.:/-]+""")
_READ = (".py", ".yaml", ".yml", ".jsonc")
_LONGEST_SOURCE = 1_000_000

_SAME_NAME = """
    aiohttp anthropic boto3 fastapi flask gradio httpx jinja2 langchain langchain_anthropic
    langchain_community langchain_core langchain_google_genai langchain_groq langchain_ollama
    langchain_openai litellm markdown matplotlib mcp numpy openai openpyxl pandas
    pydantic_settings pypdf requests rich scipy sqlalchemy streamlit tiktoken typer uvicorn yfinance
"""
_PACKAGES = {name: name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "decouple": "python-decouple",
    "dotenv": "python-dotenv",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_EXTRAS = {
    "anthropic": "anthropic",
    "azure": "azure-ai-inference",
    "bedrock": "bedrock",
    "gemini": "google-genai",
    "groq": "litellm",
    "mistral": "litellm",
}


def infer(home: Path, left_out: list[Path]) -> list[str]:
    files = project_files(home, exclude=left_out)
    own = {part.removesuffix(".py") for path in files for part in path.parts}
    imported: set[str] = set()
    extras: set[str] = set()
    for path in files:
        if path.suffix in _READ and (home / path).is_file():
            with (home / path).open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_LONGEST_SOURCE)
            extras |= {_EXTRAS[name] for name in _PROVIDER.findall(text) if name in _EXTRAS}
            imported |= _imports(text) if path.suffix == ".py" else set()
    # A JSONC crew names its tools and imports nothing.
    if "crewai_tools" in imported or any(path.suffix == ".jsonc" for path in files):
        extras.add("tools")
    crewai = f"crewai[{','.join(sorted(extras))}]" if extras else "crewai"
    needed = {_PACKAGES[name] for name in imported - own if name in _PACKAGES}
    needed |= requirements(home, [home / path for path in files])
    return [crewai] * ("crewai" in needed) + sorted(needed - {"crewai"})


def _imports(source: str) -> set[str]:
    """By pattern, because real projects hold files that do not parse."""
    return {
        re.split(r"\W", name.strip())[0]
        for package, modules in _IMPORT.findall(source)
        for name in (package or modules).split(",")
    }
