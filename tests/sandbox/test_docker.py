import asyncio
import base64
import functools
import http.server
import json
import os
import subprocess
import sys
import tarfile
import threading

import pytest

from evaluator.errors import CannotEvaluate
from evaluator.sandbox.docker import container, images, volumes
from evaluator.sandbox.spec import PackageCache
from tests.support.images import base_image, engine
from tests.support.needs import REPOSITORY
from tests.support.sandboxes import (
    ask,
    eventually,
    exists,
    library,
    probing,
    running,
    sandbox,
    wheel,
    write,
)

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("probe_as_worker")]

PASSWORD = "correct-horse-battery"


@pytest.fixture(autouse=True)
def own_repository(monkeypatch):
    """So that these many small images neither outlast the test nor push out a real one."""
    monkeypatch.setattr(images, "REPOSITORY", "crewgate-test-environment")
    yield
    empty_the_engine()


def empty_the_engine():
    for image in engine().images.list(images.REPOSITORY):
        engine().images.remove(image.tags[0])
    volumes.remove_unused(engine().api, images.REPOSITORY)


def package_volumes():
    return engine().volumes.list(filters={"label": volumes.owned_by(images.REPOSITORY)})


@pytest.fixture
def built(root, wheels):
    return functools.partial(sandbox, root, base_image=base_image(), wheels=wheels)


def prebuilt(root, network=True, **settings):
    return sandbox(root, network=network, settings={"image": base_image(), **settings})


def test_the_container_is_locked_down_and_goes_afterwards(root):
    write(root, {"crew.py": "", ".env": "KEY=1", ".git/config": ""})

    async def scenario():
        box = prebuilt(root, network=False, memory_mb=300, processes=64, cpus=1)
        async with probing(box) as probe:
            assert await probe("os.getuid(), os.listdir(sys.argv[1])") == [10001, ["crew.py"]]
            assert await probe("[os.access(path, os.W_OK) for path in sys.argv]") == [0, 0, 1]
            assert await probe("os.access(os.environ['HOME'], os.W_OK)")
            assert "CapBnd:\t0000000000000000" in await probe("open('/proc/self/status').read()")
            assert "eth0" not in await probe("os.listdir('/sys/class/net')")
            big = "é" * 2_000_000
            assert await probe(repr(big)) == big
            return engine().api.inspect_container(await probe("os.uname().nodename"))

    details = asyncio.run(scenario())
    host = details["HostConfig"]
    assert (host["Memory"], host["PidsLimit"], host["NanoCpus"]) == (300 * 2**20, 64, 10**9)
    assert (host["Init"], host["LogConfig"]["Type"]) == (True, "none")
    assert [mount["Type"] for mount in details["Mounts"]] == ["volume"]
    assert not exists(details["Id"])
    assert details["Mounts"][0]["Name"] not in [volume.name for volume in engine().volumes.list()]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("1 / 0", "ZeroDivisionError"), ("len(b'x' * 10**9)", "Raise `sandbox.memory_mb`")],
)
def test_a_dead_worker_is_explained(root, expression, expected):
    async def scenario():
        async with probing(prebuilt(root, memory_mb=100)) as probe:
            await probe(expression)
            return await probe.connection.explain_exit()

    assert expected in asyncio.run(scenario())


def test_an_edit_installs_only_what_it_must_and_old_images_go(root, built, monkeypatch):
    shared = library(root.parent / "shared", code="word = 'old'")
    write(root, {"requirements.txt": "alpha<2\n../shared", "crew.py": "1"})
    assert ask(built()) == {"alpha": "1.0", "beta": "2.0", "shared": "1"}

    said = []
    write(root, {"crew.py": "2"})
    question = (
        "open(sys.argv[1] + '/crew.py').read(), os.path.exists(__import__('beta').__cached__)"
    )
    assert ask(built(), question, said) == ["2", True]
    assert [line for line in said if "Installing" in line] == []

    monkeypatch.setattr(images, "KEPT", 2)
    write(shared, {"shared.py": "word = 'new'"})
    assert ask(built(), "__import__('shared').word", said) == "new"
    assert [line for line in said if "Installing" in line] == ["Installing path dependencies"]
    assert len(engine().images.list(images.REPOSITORY)) == len(package_volumes()) == 2


def test_packages_cannot_be_changed_and_are_installed_again_if_their_volume_goes(
    root, built, monkeypatch
):
    monkeypatch.setattr(images, "_REPLACED_SECONDS", 0)
    write(root, {"requirements.txt": "gamma"})
    assert ask(built(), "bool(os.statvfs(sys.prefix).f_flag & os.ST_RDONLY)")
    [volume] = package_volumes()
    [useless] = engine().api.images(images.REPOSITORY, quiet=True)
    volume.remove()
    assert ask(built()) == {"gamma": "1.0"}
    assert useless not in engine().api.images(quiet=True)


@pytest.fixture
def private_index(tmp_path):
    wheel(tmp_path / "index/private", "private", "1.0")
    wheel(tmp_path / "index/public/gamma", "gamma", "1.0")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] == f"Basic {login}" or "/public/" in self.path:
                return super().send_head()
            return self.send_error(401)

    handler = functools.partial(Handler, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield lambda password: f"http://me:{password}@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_index_s_password_reaches_no_image_and_no_message(root, built, private_index):
    write(root, {"requirements.txt": "private"})
    with pytest.raises(CannotEvaluate, match="refused the credentials") as refusal:
        ask(built(index_url=private_index("wrong-password"), build_network="host"))
    assert "wrong-password" not in str(refusal.value)
    assert package_volumes() == []

    cache = PackageCache(folder=root.parent / "packages", on_saved=pytest.fail)
    box = built(index_url=private_index(PASSWORD), build_network="host", package_cache=cache)
    assert ask(box) == {"private": "1.0"}
    assert not cache.folder.exists()
    [image] = engine().images.list(images.REPOSITORY)
    assert PASSWORD not in json.dumps([image.attrs, image.history()])
    search = [
        "grep",
        "-rlD",
        "skip",
        PASSWORD,
        "/opt",
        "/root",
        "/etc",
        "/tmp",
        "/var",
        "/crewgate",
    ]
    mounts = [volumes.read_only(image.labels[volumes.IMAGE_LABEL])]
    reader = engine().containers.run(
        image.id, entrypoint=search, user="0", mounts=mounts, detach=True
    )
    status = reader.wait()["StatusCode"]
    reader.remove()
    assert status == 1  # Nothing found, and nothing unreadable.


def test_packages_pass_from_job_to_job_and_a_damaged_archive_only_costs_time(root, private_index):
    write(root, {"requirements.txt": "gamma"})
    folder, names = root.parent / "packages", []
    index = private_index("").replace("me:@", "") + "/public/"

    def job_on_an_empty_runner(on_saved=None):
        empty_the_engine()
        cache = PackageCache(folder=folder, on_saved=on_saved)
        options = {"base_image": base_image(), "index_url": index, "build_network": "host"}
        return ask(sandbox(root, package_cache=cache, **options))

    assert job_on_an_empty_runner(names.append) == {"gamma": "1.0"}
    [archive] = folder.iterdir()
    assert names == [archive.name.partition(".")[0]]

    wheel(root.parent / "index/public/gamma", "gamma", "2.0")
    assert job_on_an_empty_runner() == {"gamma": "1.0"}

    with tarfile.open(archive) as members:  # Cut here, it still unpacks without an error.
        os.truncate(archive, members.getmembers()[-1].offset)
    assert job_on_an_empty_runner() == {"gamma": "2.0"}


def test_the_user_s_dockerfile_supplies_the_environment(root):
    dockerfile = f'FROM {base_image()}\nCOPY . /app\nUSER 1234\nENTRYPOINT ["false"]\n'
    write(root, {"Dockerfile": dockerfile, ".dockerignore": "big\n.d*", ".env": "", "big": ""})
    box = sandbox(root, settings={"dockerfile": "Dockerfile"})
    assert ask(box, "os.getuid(), glob.glob('/app/[!.]*'), glob.glob('/app/.env')") == [
        *(1234, ["/app/Dockerfile"], [])
    ]
    write(root, {"Dockerfile": f"FROM {base_image()}\nRUN echo $((6 * 7)) && false"})
    with pytest.raises(CannotEvaluate, match=r"(?s)could not build Dockerfile.*\n42"):
        ask(box)


@pytest.mark.parametrize("kind", ["requirements", "dockerfile"])
def test_cancelling_a_build_leaves_no_container(root, built, kind):
    shared = library(root.parent / "shared")
    write(shared, {"backend.py": "import os; os.system('sleep 601')"})
    write(root, {"requirements.txt": "../shared"})
    write(root, {"Dockerfile": f"FROM {base_image()}\nRUN sleep 601"})
    box = built(settings={"dockerfile": "Dockerfile"} if kind == "dockerfile" else {})

    async def scenario():
        task = asyncio.create_task(probing(box).__aenter__())
        [builder] = await asyncio.to_thread(eventually, lambda: running("sleep 601"))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return builder

    builder = asyncio.run(scenario())
    assert eventually(lambda: not exists(builder))


def test_the_container_goes_even_when_we_are_killed(root):
    code = f"""
import pathlib, evaluator.sandbox.snapshot as snapshot, tests.support.sandboxes as s
snapshot.worker_files = lambda: {{"__main__.py": s.PROBE}}
box = s.sandbox(pathlib.Path({str(root)!r}), settings={{"image": {base_image()!r}}})
s.ask(box, "os.system('sleep 602')")
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=REPOSITORY) as process:
        found = eventually(lambda: running("sleep 602"))
        process.kill()
    assert found
    assert eventually(lambda: not exists(found[0]))


def test_a_container_that_never_started_is_swept_once_it_is_old(monkeypatch):
    monkeypatch.setattr(container, "LABEL", "crewgate-test")
    labels = {"crewgate-test": "sandbox"}
    left = engine().containers.create(base_image(), "true", name="crewgate-left", labels=labels)
    container.remove_abandoned(engine().api)
    spared = exists(left.id)
    monkeypatch.setattr(container, "_ABANDONED_SECONDS", -5)
    container.remove_abandoned(engine().api)
    assert (spared, exists(left.id)) == (True, False)
