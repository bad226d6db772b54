"""Which builds may be kept in the Actions cache, where a fork can read them, and for whom."""

import pytest

from evaluator.sandbox.docker.package_archive import is_private
from evaluator.sandbox.recipe import make_recipe
from tests.support.sandboxes import sandbox, write


def key(root, **environ):
    write(root, {"requirements.txt": "alpha"})
    recipe = make_recipe(sandbox(root, sandbox="local", environ=environ).spec)
    return recipe.stages[0].key(recipe.sources)


def private(root, requirement="alpha", **options):
    write(root, {"requirements.txt": requirement})
    spec = sandbox(root, sandbox="local", **options).spec
    return is_private(spec, make_recipe(spec).stages[0])


@pytest.fixture(autouse=True)
def no_settings_of_this_machine(monkeypatch):
    monkeypatch.setattr("os.environ", {})


@pytest.mark.parametrize(
    "given",
    [
        {"index_url": "https://me:password@index.example"},
        {"index_url": "https://only-a-token@index.example"},
        {"index_url": "https://index.example/q7TnX2vLpR9sKd4B/acme/python/simple/"},
        {"environ": {"UV_INDEX_OURS_PASSWORD": "x"}},
        {"environ": {"POETRY_HTTP_BASIC_OURS_USERNAME": "x"}},
        {"environ": {"HTTPS_PROXY": "http://me:password@proxy.example"}},
        {"environ": {"PIP_FIND_LINKS": "https://files.example/?token=abcdef"}},
        {"environ": {"LICENCE": "x"}, "settings": {"build_env": ["LICENCE"]}},
        {"requirement": "alpha @ git+https://token@git.example/alpha"},
    ],
    ids=str,
)
def test_a_build_with_any_credential_is_private(root, given):
    assert private(root, **given)


def test_wheels_from_the_runners_disk_are_private(root, wheels):
    assert private(root, wheels=wheels)


def test_a_mirror_and_a_public_repository_are_not(root):
    requirement = "alpha @ git+https://git.example/alpha@v1"
    assert not private(root, requirement, index_url="https://mirror.example/simple")


@pytest.mark.parametrize(
    "name", ["UV_EXCLUDE_NEWER", "UV_TORCH_BACKEND", "UV_INDEX", "PIP_EXTRA_INDEX_URL"]
)
def test_a_variable_that_chooses_versions_changes_the_key(root, name):
    assert len({key(root), key(root, **{name: "one"}), key(root, **{name: "other"})}) == 3


def test_a_new_password_or_proxy_does_not(root):
    first = key(root, UV_INDEX="https://me:old@a.example https://me:old@b.example")
    again = "https://me:new@a.example https://me:new@b.example"
    assert key(root, UV_INDEX=again, HTTPS_PROXY="http://proxy.example") == first
