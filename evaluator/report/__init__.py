"""`report.json`, and the views that are rendered from it.

Making it: `model` is its shape, and `store` its folder. `verdicts`, `coverage` and `example` work
out parts of it, and `merge` joins the reports of shards.

Showing it: `wording` puts it into the sentences that `terminal`, `markdown`, `html`, `junit` and
`badge` lay out. `views` lists the files that every run writes, and `otlp` exports the traces.
"""
