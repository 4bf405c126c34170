"""esvbench run-peers"""

from pathlib import Path

import click

from esvbench.cli import options
from esvbench.errors import InputError

_DEFAULT_PARTS = ("speed", "cores", "accuracy")
_PARTS = ("features", *_DEFAULT_PARTS)


@click.command("run-peers")
@click.option("--quick", is_flag=True, help="Small inputs or single turns, and no targets, to check the set-up.")
@click.option(
    "--only", type=click.Choice(_PARTS), multiple=True, help="A part to run; repeatable.  [default: all but features]"
)
@click.option(
    "--workload", "patterns", metavar="NAME", multiple=True, help="A name, or a pattern such as 'trees-*'; repeatable."
)
@click.option("--list", "lists", is_flag=True, help="List the workloads, and run none.")
@click.option(
    "--against",
    type=click.Path(resolve_path=True, path_type=Path),
    help="Another checkout of esvbench, which takes turns with this one at the features.",
)
@options.folder
@options.resume
def command(
    quick: bool,
    only: tuple[str, ...],
    patterns: tuple[str, ...],
    lists: bool,
    against: Path | None,
    out: Path,
    resume: bool,
) -> None:
    """Compare with other libraries, or with another checkout.

    The libraries are shap, shapiq, lime, shapley-numba and Woodelf. One that is not installed gets a marked row;
    `pip install ".[peers,tree-peers]"` installs them all. The part `features` takes minutes, and needs only XGBoost.

    \b
    Examples:
      esvbench run-peers
      esvbench run-peers --quick --only speed
      esvbench run-peers --list
      esvbench run-peers --only features
      esvbench run-peers --workload 'trees-*' --against ../esvbench-before
    """
    from esvbench.cli.running import follow
    from esvbench.experiments.peers.accuracy.run import run_accuracy
    from esvbench.experiments.peers.features.run import run_features
    from esvbench.experiments.peers.selection import select
    from esvbench.experiments.peers.speed import run_peers
    from esvbench.experiments.records import start_run
    from esvbench.files.writing import holding

    if against:
        if not (against / "esvbench" / "__init__.py").is_file():
            raise InputError(f"{against} is not a checkout of esvbench: it has no esvbench/__init__.py.")
        if set(only) - {"features"}:
            raise InputError("--against compares only the part features; run the other parts without it.")
        only = ("features",)
    default_parts = _PARTS if patterns or lists else _DEFAULT_PARTS
    chosen = select(only or default_parts, patterns, quick)
    if lists:
        for workload in chosen:
            click.echo(f"{workload.name:36}{workload.part:10}{workload.description}")
        return

    def names_in(*parts: str) -> list[str]:
        return [workload.name for workload in chosen if workload.part in parts]

    with holding(out):
        if names := names_in("features"):
            run = start_run(out, "features", {"quick": quick, "against": str(against) if against else None}, resume)
            follow(run, run_features(run, names, quick, against))
        if names := names_in("speed", "cores"):
            run = start_run(out, "peers", {"quick": quick}, resume)
            follow(run, run_peers(run, names, quick))
        if names := names_in("accuracy"):
            run = start_run(out, "accuracy", {"quick": quick}, resume)
            follow(run, run_accuracy(run, names, quick))
