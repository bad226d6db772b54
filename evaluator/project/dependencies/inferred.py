"""Infers the dependencies of a project that declares none, from its imports.

Only well-known imports count. Installing any package that shares a name with an import would run a
stranger's code whenever the import has a typo.
"""

import re
from pathlib import Path

from packaging.requirements import Requirement

from evaluator.project.crewai import declarative
from evaluator.project.files import project_files
from evaluator.project.frameworks import CREWAI, FRAMEWORKS
from evaluator.worker.libraries import imported_libraries

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import|import[ \t]+([\w., \t]+))", re.M)
_PROVIDER = re.compile(r"""(?:["']|llm:[ \t]*)([a-z_]+)/[\w.:/-]+""")
_READ = (".py", ".yaml", ".yml", ".jsonc")
_LONGEST_SOURCE = 1_000_000

_SAME_NAME = """
    PyPDF2 agentops django duckduckgo_search groq pdfkit plotly pydub reportlab seaborn
    aiohttp anthropic boto3 fastapi flask gradio httpx jinja2 langchain langchain_anthropic
    langchain_community langchain_core langchain_google_genai langchain_groq langchain_ollama
    langchain_openai litellm markdown matplotlib mcp numpy openai openpyxl pandas
    arxiv chainlit chromadb colorama exa_py feedparser google_auth_oauthlib gspread langchain_aws
    langchain_chroma langchain_experimental langchain_huggingface langchain_text_splitters loguru
    lxml nest_asyncio ollama pdfplumber playwright pymongo pymupdf pytz redis selenium slack_sdk
    tabulate tenacity tqdm tweepy wikipedia youtube_transcript_api
    pydantic_settings pypdf requests rich scipy sqlalchemy streamlit tiktoken typer uvicorn yfinance
"""
_PACKAGES = {name: name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "crewai_tools": "crewai[tools]",
    "IPython": "ipython",
    "cv2": "opencv-python-headless",
    "docx": "python-docx",
    "firecrawl": "firecrawl-py",
    "fitz": "pymupdf",
    "google.auth": "google-auth",
    "google.genai": "google-genai",
    "google.generativeai": "google-generativeai",
    "google.oauth2": "google-auth",
    "googleapiclient": "google-api-python-client",
    "tavily": "tavily-python",
    "decouple": "python-decouple",
    "dotenv": "python-dotenv",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def well_known_package(module: str) -> str | None:
    """Return the requirement that provides a module, if the module is a well-known one."""
    parts = module.split(".")
    return _PACKAGES.get(".".join(parts[:2])) or _PACKAGES.get(parts[0])


def infer(home: Path, left_out: list[Path]) -> list[str]:
    """Return requirement lines for the well-known packages that the project imports."""
    files = project_files(home, exclude=left_out)
    own = {part.removesuffix(".py") for path in files for part in path.parts}
    modules: set[str] = set()
    providers: set[str] = set()
    for path in files:
        if path.suffix in _READ and (home / path).is_file():
            with (home / path).open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_LONGEST_SOURCE)
            providers.update(_PROVIDER.findall(text))
            modules |= _imports(text) if path.suffix == ".py" else set()
    others = {
        _PACKAGES[name] for name in modules - own - CREWAI.packages.keys() if name in _PACKAGES
    }
    return sorted(others | _frameworks(home, [home / path for path in files], providers))


def _frameworks(home: Path, files: list[Path], providers: set[str]) -> set[str]:
    lines = {each.adapter.module: each.adapter.distribution for each in FRAMEWORKS}
    lines |= {module: line for each in FRAMEWORKS for module, line in each.packages.items()}
    modules = imported_libraries(home, [file for file in files if file.suffix == ".py"], lines)
    if any(file.suffix != ".py" for file in declarative.definitions(files)):
        modules.update(CREWAI.packages)  # A definition names its tools, and imports nothing.
    extras: dict[str, set[str]] = {}
    for needed in (Requirement(lines[module]) for module in modules):
        extras.setdefault(needed.name, set()).update(needed.extras)
    for framework in FRAMEWORKS:
        if (name := framework.adapter.distribution) in extras:
            extras[name].update(framework.extras[p] for p in providers & framework.extras.keys())
    return {f"{n}[{','.join(sorted(more))}]" if more else n for n, more in extras.items()}


def _imports(source: str) -> set[str]:
    """Find imports with a regular expression, because real projects have invalid files."""
    return {
        re.split(r"\W", name.strip())[0]
        for package, modules in _IMPORT.findall(source)
        for name in (package or modules).split(",")
    }
