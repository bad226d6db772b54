"""`crewgate report`."""

import webbrowser
from pathlib import Path

import click

from evaluator.cli.options import saved_run
from evaluator.errors import BadUsage
from evaluator.files import write_atomically
from evaluator.report.html import render_html
from evaluator.report.reading import read_report
from evaluator.text import escape_for_log


@click.command()
@saved_run
@click.option(
    "--to",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the page here, and not as report.html beside the report.",
)
@click.option("--open", "browse", is_flag=True, help="Open the page in a browser.")
def report(run: Path, to: Path | None, browse: bool) -> None:
    """Render a run as one HTML file.

    RUN is a run's folder or its report.json. Unless told which, it renders the last run.
    """
    saved = read_report(run)
    folder = run if run.is_dir() else run.parent
    page = to or folder / "report.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise BadUsage(f"--to: {page} is not an HTML file. Give a name that ends in .html.")
    if not page.parent.is_dir():
        raise BadUsage(f"--to: there is no folder {page.parent}. Make it, or name another.")
    write_atomically(page, render_html(saved, folder))
    click.echo(escape_for_log(f"Wrote {page}."))
    if browse and not webbrowser.open(page.resolve().as_uri()):
        click.echo("No browser could be started. Open the file yourself.", err=True)
