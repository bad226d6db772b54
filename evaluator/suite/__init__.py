"""Reading and validating suites and datasets."""

from evaluator.suite.reading import Case, Dataset, Suite, read_suite, suite_file

SCHEMA_URL = "https://raw.githubusercontent.com/crewgate/crewgate/v1/schema/crewgate.schema.json"

__all__ = ["SCHEMA_URL", "Case", "Dataset", "Suite", "read_suite", "suite_file"]
