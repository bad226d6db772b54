import os
from pathlib import Path

import pytest

from evaluator.errors import CannotEvaluate
from evaluator.project import files
from evaluator.project.files import list_project, project_files
from evaluator.sandbox.snapshot import write_folder
from tests.support.sandboxes import write


def names(root, **options):
    return [path.as_posix() for path in project_files(root, **options)]


def test_secrets_environments_and_caches_are_left_out_at_any_depth(root):
    private = [".env", ".env.local", "prod.env", "PROD.ENV", ".git/config", ".netrc"]
    private.append("gha-creds-1a2b.json")
    bulky = ["venv/pyvenv.cfg", "venv/lib/a.py", "node_modules/a", "__pycache__/a", ".crewgate/a"]
    write(root, {f"{at}{name}": "" for at in ("", "src/") for name in private + bulky})
    write(root, {"src/env/tool.py": "", "crew.py": "", "results/report.json": ""})
    os.mkfifo(root / "pipe")
    assert names(root, exclude=[root / "results"]) == ["crew.py", "src/env/tool.py"]


def test_git_ignored_data_is_kept_and_crewgateignore_leaves_more_out(root):
    ignore = "videos/\r\n*.log\r\n!keep.log\r\n!.env\r\n".encode("utf-16")
    write(root, {".gitignore": "data/", ".crewgateignore": ignore, ".env": ""})
    write(root, dict.fromkeys(["data/a.db", "videos/a.mp4", "a.log", "keep.log"], ""))
    assert names(root) == [".crewgateignore", ".gitignore", "data/a.db", "keep.log"]


def test_links_are_kept_only_when_they_stay_among_the_files(root):
    write(root.parent, {"crew/data/a.txt": "", "crew/.env": "", "outside.txt": ""})
    links = {"file": "data/a.txt", "folder": root / "data", "key": ".env"}
    links |= {"away": "../outside.txt", "dangling": "nothing", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert names(root) == ["data/a.txt", "file", "folder"]
    assert [path.name for path in list_project(root).stray_links] == [
        "away",
        "dangling",
        "key",
        "loop",
    ]


def test_a_project_that_is_too_big_is_refused_with_its_largest_part(root):
    write(root, {"crew.py": "", "models/weights": ""})
    os.truncate(root / "models/weights", 1_000_000_001)
    with pytest.raises(CannotEvaluate, match=r"more than 1,000 MB.*\.crewgateignore.*`models`"):
        project_files(root)


def test_a_project_with_too_many_files_is_refused(root, monkeypatch):
    monkeypatch.setattr(files, "MOST_FILES", 2)
    write(root, dict.fromkeys("abc", ""))
    with pytest.raises(CannotEvaluate, match="more than 2 files"):
        project_files(root)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_explained(root):
    (root / "crew.py").symlink_to("/dev/full")
    with pytest.raises(CannotEvaluate, match=r"No space left.*TMPDIR"):
        write_folder({"crew.py": b"crew = 1"}, root)
