"""`oxywatch dashboards`: Grafana's dashboards, as files or sent to a server."""

from pathlib import Path
from typing import Annotated

import typer

from oxywatch.api.options import configured_kit

dashboards = typer.Typer(help="Make the Grafana dashboards.", no_args_is_help=True)


@dashboards.command()
def build(
    out: Annotated[Path, typer.Option(help="The folder.")] = Path("deploy/grafana/dashboards"),
) -> None:
    """Write the dashboards as JSON, with the limits of your default profile."""
    from oxywatch.dashboards.grafana.catalogue import documents, write

    for path in write(documents(configured_kit().profiles["default"]), out):
        print(path)


@dashboards.command()
def push() -> None:
    """Send the dashboards to the Grafana at OXYWATCH_GRAFANA_URL, replacing earlier ones."""
    from oxywatch.dashboards.grafana.catalogue import documents
    from oxywatch.dashboards.grafana.push import push as send
    from oxywatch.settings import load_settings

    for address in send(documents(configured_kit().profiles["default"]), load_settings()):
        print(address)
