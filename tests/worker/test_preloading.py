"""Which modules the parent may import once for all trials."""

import json
import subprocess
import sys

import numpy.random
import pytest

from evaluator.worker.preloading import reset_inherited_state
from evaluator.worker.preloading.project_source import ProjectSource
from tests.support.needs import REPOSITORY
from tests.support.sandboxes import write

SLOW = "import time\nbegan = time.process_time()\nwhile time.process_time() - began < 0.06: pass\n"
SAFE = {
    "plain": "",
    "reads_another_variable": "import os; os.environ.get('LIBRARY_LOG')",
    "calls_a_traced_function_by_its_module": "import os\ndef run(line): os.system(line)",
    "reads_its_own_file": "open(__file__).close()",
}
UNSAFE = {
    "starts_a_thread": "import threading; threading.Timer(5, print).start()",
    "reads_a_trials_variable": "import os; os.getenv('ORDERS_TOKEN')",
    "reads_every_variable": "import os; os.environ.copy()",
    "looks_for_variables": "import os; [name for name in os.environ if name[:7] == 'ORDERS_']",
    "reads_a_variable_as_bytes": "import os; os.getenvb(b'ORDERS_TOKEN')",
    "keeps_the_temporary_folder": "import tempfile; folder = tempfile.gettempdir()",
    "reads_the_home_folder": "from pathlib import Path; Path.home()",
    "reads_the_working_folder": "from pathlib import Path; Path.cwd()",
    "looks_for_a_file_there": "import os; os.path.exists('settings.toml')",
    "asks_to_read_a_file_there": "import os; os.access('settings.toml', os.R_OK)",
    "looks_for_a_link_there": "import os; os.path.lexists('settings.toml')",
    "hides_a_failed_read": "try: open('settings.toml')\nexcept BaseException: pass",
    "writes_a_file": "open(__file__ + '.log', 'w').close()",
    "keeps_a_file_open": "kept = open(__file__)",
    "makes_an_id": "import uuid; uuid.uuid4()",
    "makes_a_token": "import secrets; secrets.token_hex()",
    "keeps_a_generator": "import random; generator = random.Random()",
    "seeds_with_the_clock": "import random, time; generator = random.Random(time.time())",
    "draws_a_number": "import random; random.random()",
    "keeps_a_traced_function": "from os import system as run",
    "uses_the_loaded_framework": "from framework import __name__",
    "sets_a_variable": "import os; os.environ['LIBRARY_LOG'] = '1'",
    "tries_a_module_of_the_project": "try: import settings\nexcept ImportError: pass",
    "imports_an_unsafe_module": "import starts_a_thread",
    "is_a_path_dependency": "",
    "imports_a_path_dependency": "import is_a_path_dependency",
    "imports_an_editable_package": "import editable",
    "raises": "raise RuntimeError",
}
VET = """
import os, sys, tempfile
from evaluator.worker.preloading.vetting import SharingRules, vet
sys.path += [f"{sys.argv[1]}/.venv/site-packages", f"{sys.argv[1]}/src"]
import framework
tempfile.gettempdir()
rules = SharingRules(
    variables={"ORDERS_TOKEN", "HOME"}, packages={"settings"}, frameworks={"framework"}
)
vet(sys.argv[2:], rules, lambda module: print(module, flush=True), 300)
os._exit(0)
"""


def test_only_a_slow_module_that_leaves_no_mark_is_shared(tmp_path):
    origin = json.dumps({"url": tmp_path.as_uri()})
    installed = {f"{name}.py": SLOW + source for name, source in (SAFE | UNSAFE).items()} | {
        "quick.py": "",
        "framework.py": "",
        "ours-1.dist-info/direct_url.json": origin,
        "ours-1.dist-info/RECORD": "is_a_path_dependency.py,,",
    }
    write(tmp_path / ".venv/site-packages", installed)
    write(tmp_path, {"src/editable.py": ""})
    first, *others = SAFE
    modules = [first, *UNSAFE, "quick", "missing", *others]
    vetted = subprocess.run(
        [sys.executable, "-B", "-c", VET, tmp_path, *modules],
        env={"PYTHONPATH": str(REPOSITORY), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert vetted.stdout.split() == list(SAFE), vetted.stderr


HEAD_START = """
import json, os, sys, time
from pathlib import Path
from evaluator.worker.preloading import LibraryPreloader, preloader
folder, waiting = Path(sys.argv[1]), int(sys.argv[2])
sys.path.append(str(folder))
preloader._HEAD_START_SECONDS = 600
parent, first, second = LibraryPreloader(folder / "project", ()), folder, folder / "second"
said = [parent.may_start(first, 1), parent.may_start(second, waiting), parent.may_start(first, 2)]
listed = {"module": "slow", "by_project": True, "own_variables": [], "shared_variables": {}}
(first / "late-imports.jsonl").write_text(json.dumps(listed))
parent.note_progress()
while not parent.may_start(second, waiting):
    time.sleep(0.01)
print(*said, "slow" in sys.modules)
"""


@pytest.mark.parametrize(
    ("waiting", "source", "is_shared"),
    [(19, "", True), (2, "", False), (19, "import os; os.getcwd = str", False)],
    ids=["many wait", "few wait", "the project patches"],
)
def test_the_other_trials_wait_for_what_the_first_imports(tmp_path, waiting, source, is_shared):
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "project").mkdir()
    (tmp_path / "project/crew.py").write_text(source)
    ran = subprocess.run(
        [sys.executable, "-B", "-c", HEAD_START, tmp_path, str(waiting)],
        env={"PYTHONPATH": str(REPOSITORY)},
        capture_output=True,
        text=True,
    )
    assert ran.stdout == f"True False True {is_shared}\n", ran.stderr


@pytest.mark.parametrize(
    ("source", "patches"),
    [
        ("import requests\nrequests.get = print", True),
        ("import a.b as c\ndef setup(): c.settings.debug = True", True),
        ("from a import b\nsetattr(b, 'c', 1)", True),
        ("import sys\nsys.modules['sqlite3'] = sys.modules.pop('pysqlite3')", True),
        ("from unittest.mock import patch", True),
        ("from gevent import monkey", True),
        ("import os\nos.environ['A'] = '1'\nclass A:\n  def f(self): self.b = os.sep", False),
    ],
)
def test_a_project_that_may_patch_a_library_is_recognised(tmp_path, source, patches):
    (tmp_path / "any.py").write_text(source)
    assert ProjectSource(tmp_path).patches_libraries() == patches


def test_trials_that_inherit_one_numpy_generator_draw_different_numbers():
    drawn = set()
    for _ in range(2):
        numpy.random.seed(1)
        reset_inherited_state()
        drawn.add(numpy.random.random())
    assert len(drawn) == 2
