"""A run: the session that its trials share, and the places that trials can come from.

`live` runs the crew, `regrade` reads the traces of an earlier run, and `shards` joins the reports
of several machines.
"""
