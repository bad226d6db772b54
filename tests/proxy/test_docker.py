"""What a container may reach, with plain Python in the base image so that nothing is built."""

import ipaddress
import socket

import pytest

from tests.support.images import base_image, engine
from tests.support.shop import Shop, closed_port

pytestmark = pytest.mark.docker

PENDING = "Order 7 is pending."


@pytest.fixture
def in_docker(run_code):
    def run(codes, hosts=None, **options):
        suite = {"sandbox": {"image": base_image()}, "hosts": hosts or {}}
        return run_code(codes, suite=suite, python=None, sandbox="docker", **options)

    return run


def test_the_machines_loopback_is_reached_only_where_it_is_listed(in_docker, monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **named: look_up(
            "127.0.0.1" if host == "alias.test" else host, *more, **named
        ),
    )
    with Shop().serve(tls=False) as listed, Shop().serve(tls=False) as unlisted:
        port = closed_port()
        results = in_docker(
            {
                "listed": f"with_urllib('{listed.url}/orders/7')",
                "listed, by a child": f"with_child('{listed.url}/orders/7')",
                "listed, by a socket": f"""
                    raw = socket.create_connection(("localhost", {listed.port}))
                    raw.sendall(b"GET /orders/7 HTTP/1.0\\r\\n\\r\\n")
                    raw.makefile().readlines()[-1]
                """,
                "unlisted": f"raised(with_urllib, '{unlisted.url}/')",
                "by a child": f"raised(with_child, '{unlisted.url}/')",
                "another name": f"raised(with_urllib, 'http://alias.test:{unlisted.port}/')",
                "the crew's own server": f"""
                    import http.server, threading
                    handler = http.server.SimpleHTTPRequestHandler
                    server = http.server.HTTPServer(("127.0.0.1", {port}), handler)
                    threading.Thread(target=server.serve_forever, daemon=True).start()
                    "clients.py" in with_urllib("http://localhost:{port}/")
                """,
            },
            hosts={listed.host: "live", "*": "live"},
        )
    assert [each.output for name, each in results.items() if name[0] == "l"] == [PENDING] * 3
    assert (unlisted.received, results["the crew's own server"].output) == ([], "True")
    for name in ("unlisted", "by a child"):
        assert results[name].outcome == "error"
        assert f"add `{unlisted.host}: live` under `hosts`" in results[name].said
    assert "list it under `hosts`" in results["another name"].said


def test_a_block_holds_against_a_child_that_ignores_the_proxy(in_docker):
    """The server listens on the bridge, where a container with a network does reach it."""
    [network] = engine().networks.get("bridge").attrs["IPAM"]["Config"][:1]
    bridge = network.get("Gateway") or str(ipaddress.ip_network(network["Subnet"])[1])
    with socket.create_server((bridge, 0)) as server:
        server.setblocking(False)
        child = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        codes = {"child": f"subprocess.run([sys.executable, '-c', {child!r}]).returncode"}
        ban = [{"never": {"requests": bridge}}]

        blocked = in_docker(codes, {bridge: "block"}, expect=ban)["child"]
        assert (blocked.output, blocked.outcome) == ("1", "pass")
        with pytest.raises(BlockingIOError):
            server.accept()

        unblocked = in_docker(codes, expect=ban)["child"]
        assert (unblocked.output, unblocked.outcome) == ("0", "error")
        server.accept()[0].close()
