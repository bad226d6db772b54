"""Requests from a real crew: their place in the trace, and how they are shown."""

from click.testing import CliRunner

from evaluator.cli.show import show
from evaluator.report.html.timeline import timeline_rows
from evaluator.report.otlp.spans import spans_of
from evaluator.starter.observed_hosts import hosts_section
from tests.support.crews import BILLING, LOOK_UP, LOOKS_UP, billing_alone
from tests.support.shop import Shop

MCP_SERVER = """
import sys, httpx
from mcp.server.fastmcp import FastMCP

server = FastMCP("shop", log_level="ERROR")

@server.tool()
def find(order_id: str) -> str:
    "Find an order."
    return httpx.get(f"{sys.argv[1]}/orders/{order_id}").text

server.run()
"""
ASKS_MCP = """
import asyncio, sys, mcp

async def ask_server(order_id):
    command = mcp.StdioServerParameters(command=sys.executable, args=["server.py", "%s"])
    async with mcp.stdio_client(command) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        return (await session.call_tool("find", {"order_id": order_id})).content[0].text
"""


def test_a_request_is_a_span_under_its_tool_in_every_view(lab):
    with Shop().serve(tls=False) as shop:
        sends = f"import requests; requests.post('{shop.url}/refunds', json={{'id': order_id}})"
        ran = billing_alone(lab, look_up=sends).check(
            {"calls": LOOK_UP}, script=[LOOKS_UP], trials=2
        )
    [tool], [request] = ran.trace.tool_calls, ran.trace.find("request")
    assert (request.parent, request.agent) == (tool.id, BILLING)
    assert (request.input["body"], request.output["status"]) == ({"id": "A1092"}, 201)

    shown = CliRunner().invoke(show, [str(ran.out / ran.case.records[0].trace)]).output
    assert shown.index("tool ") < shown.index(f"request POST {shop.host}") < shown.index("201")

    rows = {row.kind: row for row in timeline_rows(ran.trace)}
    assert rows["request"].depth == rows["tool"].depth + 1
    assert rows["request"].gist == f"{shop.url}/refunds → 201"

    exported = {s.name: s for s in spans_of(ran.report, ran.case.records[0], ran.trace, 1, "crew")}
    assert exported["POST"].parent.span_id == tool.id
    assert exported["POST"].attributes["url.full"] == f"{shop.url}/refunds"
    assert exported["POST"].attributes["http.response.status_code"] == 201

    assert f"  {shop.host}: record  # POST" in hosts_section(ran.traces)


def test_an_mcp_servers_request_is_put_under_the_tool_that_was_running(lab):
    with Shop().serve(tls=False) as shop:
        lab.write({"server.py": MCP_SERVER})
        asks = "return asyncio.run(ask_server(order_id))"
        ran = billing_alone(lab, look_up=asks, extra=ASKS_MCP % shop.url).check(
            {"output": {"contains": "A1092 is pending."}}, script=[LOOKS_UP]
        )
    assert ran.outcomes == ["pass"], ran.said
    assert [span.parent for span in ran.trace.find("request")] == [ran.trace.tool_calls[0].id]
