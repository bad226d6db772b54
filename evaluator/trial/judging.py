"""Connect the judge to a run. Its calls pass through the gateway, like the crew's."""

import asyncio
import contextlib
import functools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any

from evaluator.checks.judged import JudgedCheck
from evaluator.checks.questions import CannotJudge, Judge
from evaluator.errors import CannotEvaluate, MissingSecret
from evaluator.gateway import Gateway, GatewaySession
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.outside_judges import PATRONUS, OutsideJudgeRequest, own_evaluator
from evaluator.gateway.providers import ProviderEndpoint, likely_providers
from evaluator.gateway.routing import PLACEHOLDER_KEY
from evaluator.judge.apis import judge_api_for
from evaluator.judge.client import JudgeClient, RequestRejected
from evaluator.judge.model_judge import ModelJudge, load_deepeval
from evaluator.judge.outside import OutsideJudge, OwnEvaluator, PatronusJudge
from evaluator.judge.user import simulate_user
from evaluator.plan import Plan
from evaluator.suite.conversation import SimulatedUser
from evaluator.text import listing, suggest

_SET_IT = "Set that in the workflow's `env` or in a .env file beside the suite"
_trial_session: ContextVar[GatewaySession] = ContextVar("judge_trial_session")


class JudgeService:
    """Gives a run its judges and simulated users, and sends their calls through the gateway."""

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
        self._have_answered: set[str] = set()
        expected = (e.check for planned in plan.selected for e in planned.expect)
        self._checks = [check for check in expected if isinstance(check, JudgedCheck)]

    def check(self, *, plays_users: bool = True) -> None:
        """Raise CannotEvaluate if the judge is needed and not set up, before the slow build."""
        simulates = plays_users and any(each.case.settings.user for each in self._plan.selected)
        asked = dict.fromkeys(check.outside_judge for check in self._checks if check.asks_model)
        if simulates or None in asked:
            self._check_set_up(self._gateway.upstreams[self._provider])
        for name in filter(None, () if self._plan.is_scripted or self._may_lack_key else asked):
            if unset := self._outside_api(name)[1].unset:
                raise MissingSecret(f"The judge {name} needs {listing(unset)}. {_SET_IT}.")

    def judge_named(self, name: str) -> Judge:
        """Return an outside judge. A scripted run calls no service, so the script stands in."""
        if self._plan.is_scripted:
            return self.judge
        post = functools.partial(self._post_outside, name)
        return self._outside_api(name)[0](name, post, self._settings, self._gateway.redactor)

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
                f"The judge is {model}, which needs {listing(upstream.unset)}. {_SET_IT}, "
                "or name another model under `judge`."
            )

    def _outside_api(self, name: str) -> tuple[type[OutsideJudge], ProviderEndpoint]:
        service, _, evaluator = name.partition("/")
        if service == PATRONUS.name:
            return PatronusJudge, PATRONUS.upstream(self._plan.environ)
        return OwnEvaluator, own_evaluator(evaluator, self._plan.environ)

    async def _post(self, body: dict[str, Any]) -> bytes:
        """Send one request to the judge's model."""
        from aiohttp import ClientError

        async def send(session: GatewaySession) -> bytes:
            url = f"http://127.0.0.1:{self._gateway.port}/{session.token}/{self._provider}"
            headers = self._api.headers(PLACEHOLDER_KEY)
            async with self._session.post(url + self._api.path, json=body, headers=headers) as got:
                return await got.read()

        advice = " If that model is gone, name another with `judge: MODEL` in the suite."
        try:
            return await self._call(self._settings.model, send, advice)
        except ClientError as error:
            raise CannotJudge(f"The call to the judge broke off: {error}.") from None

    async def _post_outside(self, name: str, body: dict[str, Any]) -> bytes:
        """Send one request to an outside judge."""
        api, endpoint = self._outside_api(name)
        request = OutsideJudgeRequest(
            judge=name,
            endpoint=endpoint,
            provider=endpoint.provider.name,
            method="POST",
            path=api.path,
            query={},
            headers=(("content-type", "application/json"), *api.headers(PLACEHOLDER_KEY).items()),
            body=json.dumps(body).encode(),
        )

        async def send(session: GatewaySession) -> bytes:
            outcome = await self._gateway.answer_model_call(request, session, None, _hold_back)
            return outcome.reply.body if outcome.reply else b""

        return await self._call(name, send)

    async def _call(
        self, judge: str, send: Callable[[GatewaySession], Awaitable[bytes]], advice: str = ""
    ) -> bytes:
        """Make one call in its own gateway session, which then shows how the call ended."""
        async with self._slots:
            trial = _trial_session.get(None) or GatewaySession()
            session = GatewaySession(recorded=trial.recorded)
            try:
                with self._gateway.open_session(session):
                    async with _timeout(session, self._settings.timeout_seconds):
                        reply = await send(session)
            finally:
                if session.usage.calls:
                    self._have_answered.add(judge)
                trial.exchanges += session.exchanges
                trial.over_budget |= session.over_budget
        if session.over_budget:
            raise CannotJudge("The run reached its budget.")
        for exchange in session.exchanges:
            if exchange.refusal:
                raise RequestRejected(exchange.refusal)
            # The crew may be getting answers from the same provider, with another model.
            works = (
                judge in self._have_answered and exchange.provider in self._gateway.ledger.working
            )
            excused = self._may_lack_key and exchange.lacked_a_key
            if exchange.fatal and not excused and not works:
                raise CannotEvaluate(
                    f"The judge, {judge}, cannot be used. {exchange.fault}{advice}"
                )
            if exchange.fault:
                raise CannotJudge(f"The judge failed: {exchange.fault}")
        return reply


@contextlib.asynccontextmanager
async def _timeout(session: GatewaySession, seconds: float) -> AsyncIterator[None]:
    """Limit the time that a call takes, leaving out any that it waits in the gateway's queue."""
    async with asyncio.timeout(seconds) as clock:

        def on_wait(waiting: bool) -> None:
            with contextlib.suppress(RuntimeError):  # We have already hung up.
                now = asyncio.get_running_loop().time()
                clock.reschedule(None if waiting else now + seconds)

        session.on_wait = on_wait
        yield


async def _hold_back(_: ProviderReply) -> None:
    """Ignore a piece of a streamed reply, since a judge's reply is read only when it is whole."""
