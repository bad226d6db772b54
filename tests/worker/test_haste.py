import importlib
import sys

import pytest

from evaluator.worker.import_speedups import import_package_lazily


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "shop/api").mkdir(parents=True)
    files = {
        "__init__.py": "",
        "api/__init__.py": "from . import orders\nfrom .admin import Admin\n__all__ = ['Admin']",
        "api/orders.py": "",
        "api/admin.py": "Admin = 1",
    }
    for name, text in files.items():
        (tmp_path / "shop" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    import_package_lazily("shop.api")
    yield sys.modules["shop"]
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


def test_one_part_is_imported_without_the_others(shop):
    assert importlib.import_module("shop.api.orders") is shop.api.orders
    assert not hasattr(shop.api, "__wrapped__")
    assert "shop.api.admin" not in sys.modules


@pytest.mark.parametrize("statement", ["from shop.api import Admin", "from shop.api import *"])
def test_the_package_still_has_every_name(shop, statement):
    names = {}
    exec(statement, names)
    assert names["Admin"] == 1
    assert not hasattr(shop.api, "Nobody")


def test_a_package_that_is_lazy_itself_answers_the_first_miss(shop, tmp_path):
    (tmp_path / "shop/api/__init__.py").write_text("def __getattr__(name): return name.upper()")
    assert shop.api.Admin == "ADMIN"
