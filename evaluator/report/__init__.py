"""Defines `report.json` and renders the views of it.

`model` declares the report's fields. `coverage` and `example` compute parts of it, and `merge`
joins the reports of a sharded run. `store` writes the results folder, and `reading` opens it again.

`wording` turns a report into the sentences that `terminal`, `markdown`, `html`, `junit` and `badge`
lay out. `views` lists the files that every run writes, and `otlp` exports the traces.
"""
