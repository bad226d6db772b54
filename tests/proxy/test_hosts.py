"""The `hosts` section: how it is read, and that a blocked host is never contacted."""

import pytest
from pydantic import TypeAdapter, ValidationError

from evaluator.errors import BadSuite
from evaluator.suite.hosts import Hosts
from evaluator.suite.reading import read_suite
from evaluator.worker.hosts import HostRules
from tests.support.shop import Shop, company_proxy

HOSTS = {
    "*": "block",
    "*.shop.example": "live",
    "HTTPS://API.Shop.example./": "record",
    "api.shop.example:8443": "live",
    "127.0.0.1:8000": "live",
    "bücher.example": "record",
    "2001:DB8:0::7": "live",
}


@pytest.mark.parametrize(
    ("host", "port", "mode"),
    [
        ("api.shop.example", 443, "record"),
        ("API.SHOP.EXAMPLE.", 80, "record"),
        ("api.shop.example", 8443, "live"),
        ("cdn.eu.shop.example", 443, "live"),
        ("shop.example", 443, "block"),
        ("api.shop.example.evil.example", 443, "block"),
        ("localhost", 8000, "live"),
        ("::1", 8000, "live"),
        ("localhost", 8001, "block"),
        ("2001:db8::7", 443, "live"),
        ("xn--bcher-kva.example", 443, "record"),
    ],
)
def test_the_most_specific_pattern_applies_in_any_order_and_spelling(host, port, mode):
    for hosts in (HOSTS, dict(reversed(HOSTS.items()))):
        assert HostRules(hosts).rule_for(host, port).mode == mode


def test_an_unlisted_host_is_live_unless_the_network_is_off():
    assert HostRules({}).rule_for("shop.example", 443).mode == "live"
    assert HostRules({}, network=False).rule_for("shop.example", 443).mode == "block"


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ({"shop.example/orders": "live"}, "with no path"),
        ({"shop.example:99999": "live"}, "is not a host"),
        ({"a.example, b.example": "live"}, "is not a host"),
        ({"127.0.0.*": "block"}, "`localhost` covers"),
        ({"8000": "live"}, "write `localhost:8000`"),
        ({".shop.example": "block"}, 'write `"*.shop.example"`'),
        ({"localhost:80": "live", "127.0.0.1:80": "block"}, "are the same host"),
        ({"shop.example": "replay"}, "'record', 'live' or 'block'"),
    ],
)
def test_a_rule_that_would_never_apply_is_refused(hosts, message):
    with pytest.raises(ValidationError) as refusal:
        TypeAdapter(Hosts).validate_python(hosts)
    assert message in str(refusal.value)


def test_a_wildcard_with_no_quotes_is_explained(tmp_path):
    (tmp_path / "crewgate.yaml").write_text("hosts:\n  *: block\n")
    with pytest.raises(BadSuite, match="Put quotes round text that starts with"):
        read_suite(tmp_path / "crewgate.yaml")


def test_a_blocked_host_is_not_contacted_by_any_client(run_code, tmp_path):
    with Shop().serve() as shop, Shop().serve(tls=False) as allowed, company_proxy(shop) as proxy:
        url, (address, heads) = f"{shop.url}/orders/7", proxy
        login = tmp_path / "client.pem"
        shop.authority.issue_cert("crew").private_key_and_cert_chain_pem.write_to_path(login)
        names = ["urllib", "requests", "httpx", "async_httpx", "aiohttp", "botocore", "child"]
        results = run_code(
            {name: f"raised(with_{name}, {url!r})" for name in names}
            | {
                "own socket": f"raised(socket.create_connection, ('127.0.0.1', {shop.port}))",
                "unreadable": f"raised(with_requests, {url!r}, cert='{login}')",
                "own proxy": f"with_requests({url!r}, proxies={{'https': 'http://{address}'}})",
                "allowed": f"with_requests('{allowed.url}/orders/7')",
            },
            suite={"hosts": {"*": "block", allowed.host: "live", address: "live"}},
        )
    assert (shop.received, heads, results.pop("allowed").output) == ([], [], "Order 7 is pending.")
    assert len(results) == 10
    for each in results.values():
        assert (each.outcome, {span.status for span in each.requests}) == ("pass", {"rejected"})
        assert each.case.notes[0].endswith(f":{shop.port} is blocked by the suite.")
