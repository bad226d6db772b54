"""Plants faults in a passing trial, to find out which of them the suite would miss."""
