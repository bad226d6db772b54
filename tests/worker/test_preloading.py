"""Which modules the parent may import once for all trials."""

import subprocess
import sys

import numpy.random

from evaluator.worker.preloading import reset_inherited_state
from tests.support.needs import REPOSITORY

SLOW = "import time\nbegan = time.process_time()\nwhile time.process_time() - began < 0.06: pass\n"
SAFE = {
    "plain": "",
    "reads_another_variable": "import os; os.environ.get('LIBRARY_LOG')",
    "reads_its_own_file": "open(__file__).close()",
}
UNSAFE = {
    "starts_a_thread": "import threading; threading.Timer(5, print).start()",
    "reads_a_trials_variable": "import os; os.getenv('ORDERS_TOKEN')",
    "reads_every_variable": "import os; os.environ.copy()",
    "reads_the_home_folder": "from pathlib import Path; Path.home()",
    "reads_the_working_folder": "from pathlib import Path; Path.cwd()",
    "looks_for_a_file_there": "import os; os.path.exists('settings.toml')",
    "hides_a_failed_read": "try: open('settings.toml')\nexcept BaseException: pass",
    "writes_a_file": "open(__file__ + '.log', 'w').close()",
    "keeps_a_file_open": "kept = open(__file__)",
    "makes_an_id": "import uuid; uuid.uuid4()",
    "sets_a_variable": "import os; os.environ['LIBRARY_LOG'] = '1'",
    "tries_a_module_of_the_project": "try: import settings\nexcept ImportError: pass",
    "imports_an_unsafe_module": "import starts_a_thread",
    "raises": "raise RuntimeError",
}
VET = """
import os, sys
from evaluator.worker.preloading.vetting import SharingRules, vet
sys.path.append(sys.argv[1])
rules = SharingRules(variables={"ORDERS_TOKEN", "HOME"}, packages={"settings"})
vet(sys.argv[2:], rules, lambda module: print(module, flush=True), 300)
os._exit(0)
"""


def test_only_a_slow_module_that_leaves_no_mark_is_shared(tmp_path):
    for name, source in (SAFE | UNSAFE).items():
        (tmp_path / f"{name}.py").write_text(SLOW + source)
    (tmp_path / "quick.py").touch()
    first, *others = SAFE
    modules = [first, *UNSAFE, "quick", "missing", *others]
    vetted = subprocess.run(
        [sys.executable, "-B", "-c", VET, tmp_path, *modules],
        env={"PYTHONPATH": str(REPOSITORY), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert vetted.stdout.split() == list(SAFE), vetted.stderr


def test_trials_that_inherit_one_numpy_generator_draw_different_numbers():
    drawn = set()
    for _ in range(2):
        numpy.random.seed(1)
        reset_inherited_state()
        drawn.add(numpy.random.random())
    assert len(drawn) == 2
