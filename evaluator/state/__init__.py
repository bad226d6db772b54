"""The databases that trials use, and the readings that `state` checks are graded on."""
