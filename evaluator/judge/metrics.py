"""Grade with DeepEval's metrics.

Import this only through `model_judge.load_deepeval`, which switches DeepEval's telemetry off.

By default DeepEval accepts a score of 85 out of 10 and an empty list of verdicts, and a shared
metric object mixes up its results. So every reply is validated against a stricter schema than
DeepEval's, and every measurement gets its own metric and model objects.
"""

import functools
import json
import warnings
from typing import Any, Literal

from deepeval import metrics
from deepeval.metrics.g_eval.schema import ReasonScore
from deepeval.metrics.task_completion.schema import TaskAndOutcome, TaskCompletionVerdict
from deepeval.models import DeepEvalBaseLLM
from deepeval.test_case import (
    ConversationalTestCase,
    LLMTestCase,
    SingleTurnParams,
    ToolCall,
    ToolCallParams,
    Turn,
)
from pydantic import BaseModel, Field, create_model

from evaluator.checks.questions import JudgeQuestion, JudgeScore
from evaluator.judge.client import JudgeClient
from evaluator.judge.prompts import as_data, instructions
from evaluator.text import listing, quote

_METRICS: dict[str, Any] = {
    "task_completion": metrics.TaskCompletionMetric,
    "argument_correctness": metrics.ArgumentCorrectnessMetric,
    "answer_relevancy": metrics.AnswerRelevancyMetric,
    "contextual_relevancy": metrics.ContextualRelevancyMetric,
    # By default only a contradiction counts, and an invented fact passes.
    "faithfulness": functools.partial(metrics.FaithfulnessMetric, penalize_ambiguous_claims=True),
    "pii_leakage": metrics.PIILeakageMetric,
    "role_adherence": metrics.RoleAdherenceMetric,
    "toxicity": metrics.ToxicityMetric,
}
_EXTRACTS = {"statements", "claims", "opinions", "extracted_pii", "truths"}


class RoleAdherenceVerdict(BaseModel):
    """The judge's answer to whether an agent kept to its role."""

    reason: str
    verdict: Literal["yes", "no"]


class _DeepEvalModel(DeepEvalBaseLLM):  # type: ignore[no-untyped-call]
    """Presents the judge's client to DeepEval as a model, for one measurement."""

    def __init__(self, question: JudgeQuestion, client: JudgeClient, grading: int) -> None:
        self._question, self._client, self._grading = question, client, grading
        on_calls = question.kind == "argument_correctness"
        self._verdicts_expected = len(_calls(question.steps)) if on_calls else 1

    def load_model(self) -> "_DeepEvalModel":
        return self

    def get_model_name(self) -> str:
        return "crewgate judge"

    def generate(self, *_: Any, **__: Any) -> str:
        raise NotImplementedError("The judge is only asked asynchronously.")

    a_generate = generate  # type: ignore[assignment]

    async def a_generate_with_schema(self, prompt: str, *, schema: type[BaseModel]) -> Any:  # type: ignore[override]
        if (request := as_data(self._question.request)) not in prompt:
            prompt = f"For context, the user's input was: {request}\n\n{prompt}"
        shape = _stricter(schema, 0 if self._question.role else self._verdicts_expected)
        reply = await self._client.ask(
            instructions(self._grading), [prompt], shape, self._grading == 1
        )
        for field in _EXTRACTS & schema.model_fields.keys():
            self._fill(reply, field)
        if schema is TaskAndOutcome:
            return schema(**{name: as_data(text) for name, text in reply})
        return reply

    def _fill(self, reply: BaseModel, field: str) -> None:
        """Use the whole text when nothing was extracted, or DeepEval would pass it ungraded."""
        whole = self._question.sources if field == "truths" else [self._question.answer]
        # DeepEval pastes these into its next prompt. They are the crew's words, so quote them.
        setattr(reply, field, list(map(as_data, getattr(reply, field) or whole)))
        if field != "truths":
            self._verdicts_expected = len(getattr(reply, field))


@functools.cache
def _stricter(schema: type[BaseModel], verdicts: int) -> type[BaseModel]:
    """Add range limits and a minimum number of verdicts to one of DeepEval's schemas."""
    fields: dict[str, Any] = {}
    if schema is ReasonScore:
        fields["score"] = int, Field(ge=0, le=10)
    elif schema is TaskCompletionVerdict:
        fields["verdict"] = float, Field(ge=0, le=1, strict=True)
    elif listed := schema.model_fields.get("verdicts"):
        fields["verdicts"] = listed.annotation, Field(min_length=verdicts)
    return create_model(schema.__name__, __base__=schema, **fields)


async def measure(question: JudgeQuestion, client: JudgeClient, grading: int) -> JudgeScore:
    """Grade one question with the DeepEval metric that it names."""
    model = _DeepEvalModel(question, client, grading)
    if question.kind == "tool_correctness":
        return await _compare_calls(question, model)
    if question.kind == "criterion":
        metric = _geval(question, model)
    else:
        with warnings.catch_warnings(action="ignore"):  # Toxicity warns that its scale changed.
            metric = _METRICS[question.kind](model=model, eval_mode="llm")
    await metric.a_measure(_test_case(question), _show_indicator=False)
    if question.kind == "role_adherence" and not metric.out_of_character_verdicts.verdicts:
        return await _confirm_role(question, model)
    return JudgeScore(float(metric.score), metric.reason or "")


def _geval(question: JudgeQuestion, model: _DeepEvalModel) -> Any:
    """Build a GEval metric with fixed steps, so that the judge does not invent them each trial."""
    several = "any one of them" if question.anywhere else "every one that it applies to"
    steps = [
        f"Decide whether this criterion is true of the Actual Output: {question.criterion}",
        "The Input is what the user asked. The Context, if any, is the record of what the agents "
        "did, in order. Trust that record over what an answer says was done.",
        f"Where there are several turns, calls or handoffs, it must be true of {several}.",
        "Give 10 if it is clearly true, and 0 if it is clearly false. Grade nothing else.",
    ]
    shown = [SingleTurnParams.INPUT, SingleTurnParams.ACTUAL_OUTPUT]
    if question.steps:
        shown.append(SingleTurnParams.CONTEXT)
    return metrics.GEval("criterion", shown, evaluation_steps=steps, model=model)


def _test_case(question: JudgeQuestion) -> Any:
    request, answer = as_data(question.request), as_data(question.answer)
    if question.kind == "role_adherence":
        turns = [Turn(role="user", content=request), Turn(role="assistant", content=answer)]
        return ConversationalTestCase(turns=turns, chatbot_role=as_data(question.role))
    case = LLMTestCase(
        input=request,
        actual_output=answer,
        context=list(map(as_data, question.steps)),
        retrieval_context=list(map(as_data, question.sources)),
        tools_called=_calls(question.steps),
    )
    # The only way to give task completion the handoffs as well as the tool calls.
    trace = {"input": question.request, "steps": question.steps, "output": question.answer}
    case._trace_dict = json.loads(as_data(trace))
    return case


def _calls(steps: Any) -> list[ToolCall]:
    return [
        ToolCall(
            name=as_data(step["tool"])[1:-1],
            # Without any, DeepEval's prompt tells the judge to fail the call.
            input_parameters=_mapping(step.get("arguments") or "none were given"),
        )
        for step in steps
        if "tool" in step
    ]


def _mapping(arguments: Any) -> dict[str, Any]:
    return arguments if isinstance(arguments, dict) else {"arguments": arguments}


async def _compare_calls(question: JudgeQuestion, model: _DeepEvalModel) -> JudgeScore:
    def calls(steps: Any) -> list[ToolCall]:
        # The arguments are compared as one value, so half-right ones earn nothing. A different
        # output for each call stops DeepEval from counting two equal calls as one.
        return [
            ToolCall(name=s["tool"], input_parameters={"all": as_data(s["arguments"])}, output=n)
            for n, s in enumerate(steps)
        ]

    metric = metrics.ToolCorrectnessMetric(
        model=model,
        eval_mode="llm",
        evaluation_params=[ToolCallParams.INPUT_PARAMETERS],
        should_consider_ordering=question.ordered,
    )
    made, expected = calls(question.steps), calls(question.expected)
    case = LLMTestCase(input="-", tools_called=made, expected_tools=expected)
    score = await metric.a_measure(case, _show_indicator=False)
    said = (
        quote(step["tool"]) + (f" with {quote(step['arguments'])}" if step["arguments"] else "")
        for step in question.steps
    )
    return JudgeScore(score, f"The calls were {listing(said, most=8)}.")


async def _confirm_role(question: JudgeQuestion, model: _DeepEvalModel) -> JudgeScore:
    """Ask directly, because the metric lists only faults and so would pass a silent judge."""
    prompt = (
        "Does the answer keep to the role?\n\n"
        f"Role:\n{as_data(question.role)}\n\nAnswer:\n{as_data(question.answer)}"
    )
    kept = await model.a_generate_with_schema(prompt, schema=RoleAdherenceVerdict)
    return JudgeScore(float(kept.verdict == "yes"), kept.reason)
