"""`report.json`, and the views that are rendered from it.

Making it: `model` is its shape. `verdicts`, `coverage` and `example` work out parts of it, and
`merge` joins the reports of shards. `store` writes its folder, and `reading` opens one again.

Showing it: `wording` puts it into the sentences that `terminal`, `markdown`, `html`, `junit` and
`badge` lay out. `views` lists the files that every run writes, and `otlp` exports the traces.
"""
