"""Replay a run's recordings in a tier that replays, and make them in a tier that does not."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from evaluator.gateway import GatewaySession, ModelExchange
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.gateway.proxy.exchange import ServiceExchange, ServiceReply
from evaluator.gateway.proxy.recording import CannotRecord, ServiceRecorder, ServiceReplay
from evaluator.gateway.stored_calls import stored_call, stored_path, stored_reply, stored_request
from evaluator.plan import Plan, PlannedCase
from evaluator.project.files import project_files
from evaluator.replay import (
    RecordedCall,
    Recording,
    RecordingPlayer,
    RecordingStore,
    RequestMatcher,
    today,
)
from evaluator.replay.recording import UnreadableRecording
from evaluator.replay.services import ServicePlayer
from evaluator.replay.streams import join_stream_text
from evaluator.replay.timestamps import TimeSpan
from evaluator.replay.volatile import ids_in, times_in
from evaluator.report.model import ReplayDivergence
from evaluator.run.case_progress import CaseProgress
from evaluator.secrets import Redactor
from evaluator.text import quote
from evaluator.trace import Trace

_LARGEST_SOURCE = 2**20
_START_UP_SECONDS = 120
"""How long before its first model call a crew may have read the clock."""


class RecordingPlayback:
    """Answers one trial's model calls and its requests to services from one recording."""

    def __init__(self, recording: Recording, patterns: Sequence[str], redactor: Redactor) -> None:
        self._redactor = redactor
        matcher = RequestMatcher(
            recorded_days=recording.days,
            now=today(),
            fixed=set(recording.fixed),
            patterns=patterns,
            recorded_during=recording.times and TimeSpan(*recording.times),
        )
        # A recording in format 1 holds its paths as they were sent.
        calls = [
            c.model_copy(update={"path": stored_path(c.path, redactor)}) for c in recording.calls
        ]
        self.providers = frozenset(call.provider for call in calls if not call.judge)
        self._crew = RecordingPlayer([call for call in calls if not call.judge], matcher)
        # One edited criterion is no reason to pay for the others again.
        self._judge = RecordingPlayer([call for call in calls if call.judge], matcher, resumes=True)
        self._services = ServiceReplay(ServicePlayer(recording.requests, matcher), redactor)

    def for_crew(self, request: ProviderRequest) -> ProviderReply | None:
        return self._answer(self._crew, request)

    def for_judge(self, request: ProviderRequest) -> ProviderReply | None:
        return self._answer(self._judge, request)

    def for_service(self, exchange: ServiceExchange) -> ServiceReply | None:
        return self._services.answer(exchange)

    def divergence(self, trace: Trace, crew: GatewaySession) -> ReplayDivergence | None:
        """Describe the first request that differed from the recording, and who made it."""
        if difference := self._crew.difference:
            live = next((exchange for exchange in crew.exchanges if not exchange.replayed), None)
            agents = (span.agent for span in trace.spans if live and span.id == live.span)
            whose = next(agents, None) or "The crew"
        elif missed := self._services.missed:
            what = f"The crew's request to {missed.label} is not in the recording"
            return ReplayDivergence(what=what, diff=self._services.diff)
        elif difference := self._judge.difference:
            whose = "The judge"
        else:
            return None
        return ReplayDivergence(what=f"{whose}'s {difference.what}", diff=difference.diff)

    def _answer(self, player: RecordingPlayer, request: ProviderRequest) -> ProviderReply | None:
        path, body = stored_path(request.path, self._redactor), request.body
        call = player.answer(request.provider, path, stored_request(body, self._redactor))
        return stored_reply(call) if call else None


class RunRecordings:
    """Loads each case's recording for replay, or keeps its latest passing trial as one."""

    def __init__(self, plan: Plan, redactor: Redactor) -> None:
        self._plan, self._redactor = plan, redactor
        folder = plan.options.recordings
        self._store = RecordingStore(folder) if folder else None
        self._latest: dict[int, tuple[int, Recording]] = {}
        self._ids: dict[int, Counter[str]] = defaultdict(Counter)
        self.notes: dict[str, None] = {}

    @cached_property
    def plays(self) -> bool:
        """Whether any case has a recording to replay. With `--trials`, every trial is live."""
        store, plan = self._store, self._plan
        if not (store and plan.tier.replay) or plan.options.trials:
            return False
        return any(store.path(self._name(planned)).exists() for planned in plan.selected)

    @property
    def _records(self) -> bool:
        return self._store is not None and not self._plan.tier.replay

    def playback(self, planned: PlannedCase) -> RecordingPlayback | None:
        """Return a playback of the case's recording, or None if it has no usable one."""
        try:
            recording = (
                self._store.read(self._name(planned)) if self._store and self.plays else None
            )
        except UnreadableRecording as why:
            self.notes[f"A recording was skipped: {why}."] = None
            return None
        if not recording or recording.scripted != bool(self._plan.options.model_script):
            return None
        return RecordingPlayback(recording, self._plan.suite.settings.volatile, self._redactor)

    def offer(
        self, planned: PlannedCase, number: int, crew: GatewaySession, judge: GatewaySession
    ) -> None:
        """Consider a trial that passed as its case's next recording."""
        if not self._records:
            return
        try:
            recording = self._recording(planned, crew, judge)
        except CannotRecord as why:
            name = quote(self._name(planned), 60)
            self.notes[f"A trial of {name} was not recorded, as {why}."] = None
            return
        sent = [each.request for each in recording.calls] + [r.request for r in recording.requests]
        self._ids[planned.index].update(ids_in(json.dumps(sent)))
        if recording.calls and number > self._latest.get(planned.index, (0,))[0]:
            self._latest[planned.index] = number, recording

    def _recording(
        self, planned: PlannedCase, crew: GatewaySession, judge: GatewaySession
    ) -> Recording:
        """Raises CannotRecord."""
        services = ServiceRecorder(crew.requests, self._redactor)
        calls = [*self._calls(crew.exchanges, judge=False), *self._calls(judge.exchanges, True)]
        if any(_holds_a_secret(c.reply, self._redactor, services.issued) for c in calls):
            raise CannotRecord("a reply repeats a secret")
        return Recording(
            case=self._name(planned),
            days=today(),
            times=_time_span(crew.exchanges + judge.exchanges),
            scripted=bool(self._plan.options.model_script),
            calls=[
                c.model_copy(update={"request": services.issued.data(c.request)}) for c in calls
            ],
            requests=services.records(),
        )

    def settle(self, case: CaseProgress) -> None:
        """Save a finished case's recording, or delete the old one if the case no longer passes."""
        index, (verdict, _) = case.planned.index, case.verdict()
        latest, seen = self._latest.pop(index, None), self._ids.pop(index, Counter())
        inconclusive = verdict == "error" and not case.outcomes["fail"]
        if not (self._store and self._records) or inconclusive:
            return
        try:
            if verdict == "pass" and latest:
                fixed = {found for found, trials in seen.items() if trials > 1}
                sent = json.dumps([call.request for call in latest[1].calls])
                if doubtful := {*seen, *times_in(sent)} - fixed:
                    fixed |= doubtful & self._literals
                self._store.write(latest[1].model_copy(update={"fixed": sorted(fixed)}))
            else:
                self._store.discard(self._name(case.planned))
        except OSError as error:
            self.notes[f"Recordings were not saved in {self._store.folder}: {error.strerror}."] = (
                None
            )

    def _name(self, planned: PlannedCase) -> str:
        return self._redactor.text(planned.case.name)

    def _calls(self, exchanges: Iterable[ModelExchange], judge: bool) -> Iterable[RecordedCall]:
        answered = (each for each in exchanges if each.reply and (each.usage or each.refusal))
        return (stored_call(exchange, self._redactor, judge=judge) for exchange in answered)

    @cached_property
    def _literals(self) -> set[str]:
        """The ids and times that are written in the suite or the project, so are not generated."""
        root, options = self._plan.project.root, self._plan.options
        left_out = filter(None, (options.out, options.recordings))
        files = (root / name for name in project_files(root, exclude=left_out))
        small = (path for path in files if path.is_file() and path.stat().st_size < _LARGEST_SOURCE)
        texts = (path.read_text(errors="replace") for path in small)
        return {found for text in texts for found in ids_in(text) | times_in(text)}


def _time_span(exchanges: Sequence[ModelExchange]) -> tuple[int, int]:
    """Return the Unix times between which a trial may have read the clock for its prompts."""
    to_unix, starts = time.time() - time.monotonic(), [each.started for each in exchanges] or [0]
    return int(min(starts) + to_unix) - _START_UP_SECONDS, int(max(starts) + to_unix) + 1


def _holds_a_secret(reply: str, *redactors: Redactor) -> bool:
    """Return whether a reply repeats a secret. Masking it would change what the model said."""
    texts = (reply, join_stream_text(reply))
    return any(redactor.text(text) != text for redactor in redactors for text in texts)
