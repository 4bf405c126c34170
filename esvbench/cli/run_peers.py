"""esvbench run-peers"""

from pathlib import Path

import click

from esvbench.cli import options


@click.command("run-peers")
@click.option("--quick", is_flag=True, help="Small inputs and no targets, to check the set-up.")
@click.option(
    "--only",
    type=click.Choice(["speed", "cores", "accuracy"]),
    multiple=True,
    help="A part to run; repeatable.  [default: all]",
)
@options.folder
@options.resume
def command(quick: bool, only: tuple[str, ...], out: Path, resume: bool) -> None:
    """Compare with shap, shapiq, lime, shapley-numba and Woodelf.

    A library that is not installed gets a marked row; `pip install ".[peers,tree-peers]"` installs them all.

    \b
    Examples:
      esvbench run-peers
      esvbench run-peers --quick --only speed
      esvbench run-peers --only cores
    """
    from esvbench.cli.running import follow
    from esvbench.experiments.peers.accuracy.run import run_accuracy
    from esvbench.experiments.peers.speed import run_peers
    from esvbench.experiments.records import start_run
    from esvbench.files.writing import holding

    parts = set(only or ("speed", "cores", "accuracy"))
    with holding(out):
        if parts - {"accuracy"}:
            run = start_run(out, "peers", {"quick": quick}, resume)
            follow(run, run_peers(run, quick, parts))
        if "accuracy" in parts:
            run = start_run(out, "accuracy", {"quick": quick}, resume)
            follow(run, run_accuracy(run, quick))
