from typing import Any

import click

import robit
from robit_cli.job import run_job
from robit_cli.options import job_options


@click.command()
@job_options
def convert(**settings: Any) -> None:
    """Convert, tile or split a dataset, with no copies.

    \b
    Example:
      robit convert --to yolo-obb --tile 1024 --overlap 200 DOTA/ out/
    """
    run_job(robit.convert_dataset, **settings)
