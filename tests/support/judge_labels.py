"""The verdicts of twenty public judges, beside those of the people who graded the same runs."""

import csv

from tests.support.needs import shared_data


def public_verdicts():
    """For each judge, whether it passed each run and whether people did."""
    with (shared_data("judge-labels") / "verdicts.csv").open() as file:
        rows = list(csv.DictReader(file))
    return {
        judge: [(row[judge] == "1", row["people"] == "1") for row in rows if row[judge]]
        for judge in list(rows[0])[3:]
    }
