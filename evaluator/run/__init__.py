"""From a plan to a report: the loop that asks for trials, and all that one trial needs."""
