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
from evaluator.replay.recording import RecordedTrial, UnreadableRecording
from evaluator.replay.selection import TrialSelector, route_of
from evaluator.replay.services import ServicePlayer
from evaluator.replay.streams import join_stream_text
from evaluator.replay.timestamps import TimeSpan
from evaluator.replay.volatile import ids_in, times_in
from evaluator.report.model import ReplayDivergence
from evaluator.run.case_progress import CaseProgress
from evaluator.secrets import Redactor
from evaluator.text import quote
from evaluator.trace import Trace
from evaluator.trial.result import TrialResult
from evaluator.worker.apps import PORT_IN_URL

_LARGEST_SOURCE = 2**20
_START_UP_SECONDS = 120
"""How long before its first model call a crew may have read the clock."""


class RecordingPlayback:
    """Answers one trial's model calls and its requests to services from one recorded trial."""

    def __init__(
        self,
        recording: Recording,
        redactor: Redactor,
        *,
        route: int = 0,
        start: RecordedTrial | None = None,
        patterns: Sequence[str] = (),
    ) -> None:
        """It replays one of the recording's routes, unless it has a trial's `start` to reuse."""
        trial = start or recording.routes[route]
        self.recording, self.trial, self._redactor = recording, trial, redactor
        self.is_start, self.route = bool(start), None if start else route
        matcher = RequestMatcher(
            recorded_days=trial.days,
            now=today(),
            fixed=set(recording.fixed),
            patterns=patterns,
            recorded_during=trial.times and TimeSpan(*trial.times),
        )
        # A recording in format 1 holds its paths as they were sent.
        calls = [c.model_copy(update={"path": stored_path(c.path, redactor)}) for c in trial.calls]
        self.providers = frozenset(call.provider for call in calls if not call.judge)
        self._crew = RecordingPlayer([call for call in calls if not call.judge], matcher)
        # One edited criterion is no reason to pay for the others again.
        self._judge = RecordingPlayer([call for call in calls if call.judge], matcher, resumes=True)
        self._services = ServiceReplay(ServicePlayer(trial.requests, matcher), redactor)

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
    """Loads each case's recording for replay, or makes one from some of its trials."""

    def __init__(self, plan: Plan, redactor: Redactor) -> None:
        self._plan, self._redactor = plan, redactor
        self._volatile = plan.suite.settings.volatile
        if plan.suite.settings.services.apps:
            self._volatile += (PORT_IN_URL,)
        folder = plan.options.recordings
        self._store = RecordingStore(folder) if folder else None
        self._selectors: dict[int, TrialSelector] = defaultdict(TrialSelector)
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

    def playback(self, planned: PlannedCase, route: int = 0) -> RecordingPlayback | None:
        """Return a playback of one of the case's recorded routes, or None if there is none."""
        if not (recording := self._read(planned)) or route >= len(recording.routes):
            return None
        return RecordingPlayback(recording, self._redactor, route=route, patterns=self._volatile)

    def start(self, planned: PlannedCase, position: int) -> RecordingPlayback | None:
        """Return a playback with which a live trial starts, or None if the sample is used up."""
        if not (recording := self._read(planned)) or position not in recording.sample:
            return None
        trial = recording.sample[position]
        return RecordingPlayback(recording, self._redactor, start=trial, patterns=self._volatile)

    def recording_of(self, passed: TrialResult) -> Recording | None:
        """Return one passing trial as a recording that is not stored, or None if it cannot be."""
        try:
            return Recording(**dict(self._recorded(passed, passed=True)), case=passed.trace.case)
        except CannotRecord:
            return None

    def _read(self, planned: PlannedCase) -> Recording | None:
        """Read the file for each trial, so that only running trials have theirs in memory."""
        try:
            recording = (
                self._store.read(self._name(planned)) if self._store and self.plays else None
            )
        except UnreadableRecording as why:
            self.notes[f"A recording was skipped: {why}."] = None
            return None
        is_scripted = bool(self._plan.options.model_script)
        return recording if recording and recording.scripted == is_scripted else None

    def offer(self, planned: PlannedCase, result: TrialResult, *, passed: bool) -> None:
        """Consider a trial that passed or failed for its case's next recording."""
        if not self._records:
            return
        trial = None
        try:
            trial = self._recorded(result, passed)
        except CannotRecord as why:
            if passed:
                name = quote(self._name(planned), 60)
                self.notes[f"A trial of {name} was not recorded, as {why}."] = None
        else:
            sent = [call.request for call in trial.calls] + [r.request for r in trial.requests]
            self._ids[planned.index].update(ids_in(json.dumps(sent)))
        self._selectors[planned.index].add(result.trace.trial, trial)

    def _recorded(self, result: TrialResult, passed: bool) -> RecordedTrial:
        """Raises CannotRecord."""
        crew, judge = result.crew, result.judge
        services = ServiceRecorder(crew.requests, self._redactor)
        calls = [*self._calls(crew.exchanges, judge=False), *self._calls(judge.exchanges, True)]
        if any(_holds_a_secret(c.reply, self._redactor, services.issued) for c in calls):
            raise CannotRecord("a reply repeats a secret")
        return RecordedTrial(
            days=today(),
            times=_time_span(result.exchanges),
            passed=passed,
            route=route_of(result.trace),
            calls=[
                c.model_copy(update={"request": services.issued.data(c.request)}) for c in calls
            ],
            requests=services.records(),
        )

    def settle(self, case: CaseProgress) -> None:
        """Save a finished case's recording, or delete the old one if the case no longer passes."""
        index, (verdict, _) = case.planned.index, case.verdict()
        trials = self._selectors.pop(index, TrialSelector()).chosen()
        seen = self._ids.pop(index, Counter())
        inconclusive = verdict == "error" and not case.outcomes["fail"]
        if not (self._store and self._records) or inconclusive:
            return
        try:
            if verdict == "pass" and trials:
                self._store.write(self._recording(case.planned, trials, seen))
            else:
                self._store.discard(self._name(case.planned))
        except OSError as error:
            self.notes[f"Recordings were not saved in {self._store.folder}: {error.strerror}."] = (
                None
            )

    def _recording(
        self, planned: PlannedCase, trials: Sequence[RecordedTrial], ids: Counter[str]
    ) -> Recording:
        """`ids` holds the number of the case's trials that sent each id."""
        fixed = {found for found, senders in ids.items() if senders > 1}
        sent = json.dumps([call.request for trial in trials for call in trial.calls])
        if doubtful := {*ids, *times_in(sent)} - fixed:
            fixed |= doubtful & self._literals
        return Recording(
            **dict(trials[0]),
            case=self._name(planned),
            scripted=bool(self._plan.options.model_script),
            fixed=sorted(fixed),
            others=list(trials[1:]),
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
