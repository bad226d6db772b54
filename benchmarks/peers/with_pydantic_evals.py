from ask import CASES, ask
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains

cases = [Case(name=order, inputs=order, evaluators=(Contains(status),)) for order, status in CASES]
report = Dataset(name="orders", cases=cases).evaluate_sync(ask, repeat=5, progress=False)
assert len(report.cases) == 5 * len(CASES)
assert all(result.value for case in report.cases for result in case.assertions.values())
