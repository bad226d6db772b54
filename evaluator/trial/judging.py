"""Connect the judge to a run. Its calls pass through the gateway, like the crew's."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

from evaluator.checks.judged import JudgedCheck
from evaluator.checks.questions import CannotJudge, Judge
from evaluator.errors import CannotEvaluate, MissingSecret
from evaluator.gateway import Gateway, GatewaySession
from evaluator.gateway.providers import ProviderEndpoint, likely_providers
from evaluator.gateway.routing import PLACEHOLDER_KEY
from evaluator.judge.apis import judge_api_for
from evaluator.judge.client import JudgeClient, RequestRejected
from evaluator.judge.model_judge import ModelJudge, load_deepeval
from evaluator.judge.user import simulate_user
from evaluator.plan import Plan
from evaluator.suite.conversation import SimulatedUser
from evaluator.text import listing, suggest
from evaluator.trace import Usage

_trial_session: ContextVar[GatewaySession] = ContextVar("judge_trial_session")


class JudgeService:
    """Gives a run its judge and simulated users, and sends their calls through the gateway."""

    def __init__(self, plan: Plan, gateway: Gateway, *, may_lack_key: bool = False) -> None:
        """Set `may_lack_key` when recordings might answer the judge's calls without a key."""
        self._may_lack_key = may_lack_key
        self._plan, self._gateway, self._settings = plan, gateway, plan.suite.settings.judge
        if plan.is_scripted:  # No report may pass the script off as the suite's judge.
            from evaluator.scripted import MODEL_NAME

            self._settings = self._settings.model_copy(update={"model": MODEL_NAME})
        self._provider, model = self._choose()
        self._api = judge_api_for(self._provider, model)
        self._client = JudgeClient(self._api, self._post)
        self._slots = asyncio.Semaphore(self._settings.concurrency)
        self.judge: Judge = ModelJudge(self._client, self._settings, gateway.redactor)
        self.usage = Usage()
        expected = (e.check for planned in plan.selected for e in planned.expect)
        self._checks = [check for check in expected if isinstance(check, JudgedCheck)]

    def check(self, *, plays_users: bool = True) -> None:
        """Raise CannotEvaluate if the judge is needed and not set up, before the slow build."""
        simulates = plays_users and any(each.case.settings.user for each in self._plan.selected)
        if simulates or any(check.asks_model for check in self._checks):
            self._check_set_up(self._gateway.upstreams[self._provider])

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Open the HTTP client. Enter this while the worker starts, because it imports slowly."""
        import aiohttp

        if any(check.needs_deepeval for check in self._checks):
            load_deepeval()
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        ) as self._session:
            yield

    @contextlib.contextmanager
    def on_account(self, account: GatewaySession) -> Iterator[None]:
        """Answer this task's judge calls from the session's recording, and log them there."""
        token = _trial_session.set(account)
        try:
            yield
        finally:
            _trial_session.reset(token)

    async def converse(
        self, user: SimulatedUser, say: Callable[[str], Awaitable[str | None]]
    ) -> str | None:
        """Simulate the user until `say` returns None. Return a message if the model failed."""

        async def redacted(message: str) -> str | None:
            answer = await say(message)
            return answer and self._gateway.redactor.text(answer)

        try:
            await simulate_user(self._client, user, redacted, self._settings.max_characters)
        except CannotJudge as why:
            return f"The simulated user could not go on. {why}"
        return None

    def _choose(self) -> tuple[str, str]:
        """Return the judge's provider, and the model's name without the provider's prefix."""
        model = self._settings.model
        prefix, _, name = model.partition("/")
        for upstream in self._gateway.upstreams.values() if name else ():
            if prefix.lower() in (upstream.provider.name, *upstream.provider.aliases):
                return upstream.provider.name, name
        return next(iter(likely_providers(model)), "openai"), model

    def _check_set_up(self, upstream: ProviderEndpoint) -> None:
        model = self._settings.model
        # A server of the user's own may have a slash in a model's name.
        if "/" in model and self._api.model == model and not upstream.custom_url:
            prefix = model.partition("/")[0]
            raise CannotEvaluate(
                f"The judge is {model}, and there is no provider `{prefix}`. "
                f"{suggest(prefix, self._gateway.upstreams)}"
            )
        if upstream.unset and not self._may_lack_key:
            raise MissingSecret(
                f"The judge is {model}, which needs {listing(upstream.unset)}. Set that in the "
                "workflow's `env` or in a .env file beside the suite, or name another model "
                "under `judge`."
            )

    async def _post(self, body: dict[str, Any]) -> bytes:
        """Send one request in its own gateway session, which then shows how the call ended."""
        from aiohttp import ClientError

        async with self._slots:
            trial = _trial_session.get(None) or GatewaySession()
            session = GatewaySession(recorded=trial.recorded)
            try:
                with self._gateway.open_session(session):
                    reply = await self._send(session, body)
            except ClientError as error:
                raise CannotJudge(f"The call to the judge broke off: {error}.") from None
            finally:
                self.usage += session.usage
                trial.exchanges += session.exchanges
                trial.over_budget |= session.over_budget
        if session.over_budget:
            raise CannotJudge("The run reached its budget.")
        for exchange in session.exchanges:
            if exchange.refusal:
                raise RequestRejected(exchange.refusal)
            # The crew may be getting answers from the same provider, with another model.
            excused = self._may_lack_key and exchange.lacked_a_key
            if exchange.fatal and not excused and not (self.usage.calls and self._is_working):
                raise CannotEvaluate(
                    f"The judge, {self._settings.model}, cannot be used. {exchange.fault} "
                    "If that model is gone, name another with `judge: MODEL` in the suite."
                )
            if exchange.fault:
                raise CannotJudge(f"The judge failed: {exchange.fault}")
        return reply

    @property
    def _is_working(self) -> bool:
        return self._provider in self._gateway.ledger.working

    async def _send(self, session: GatewaySession, body: dict[str, Any]) -> bytes:
        url = f"http://127.0.0.1:{self._gateway.port}/{session.token}/{self._provider}"
        headers, seconds = self._api.headers(PLACEHOLDER_KEY), self._settings.timeout_seconds
        async with asyncio.timeout(seconds) as clock:

            def on_wait(waiting: bool) -> None:
                """Stop the timeout while the call waits in the gateway's queue."""
                with contextlib.suppress(RuntimeError):  # We have already hung up.
                    now = asyncio.get_running_loop().time()
                    clock.reschedule(None if waiting else now + seconds)

            session.on_wait = on_wait
            path = self._api.path
            async with self._session.post(url + path, json=body, headers=headers) as reply:
                return await reply.read()
