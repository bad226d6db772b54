"""The databases and apps that trials use, and the readings that `state` checks are graded on."""
