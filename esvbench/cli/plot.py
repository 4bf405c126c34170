"""esvbench plot"""

from pathlib import Path

import click

from esvbench.cli import options


@click.command("plot")
@options.folder
def command(out: Path) -> None:
    """Write figures, tables and a report from saved results.

    \b
    Examples:
      esvbench plot
      esvbench plot --out results/reference/intel-xeon-2-cores
    """
    from esvbench.experiments.report import write_report

    options.show(write_report(out))
    options.tell(f"Wrote {out / 'report.html'}, with its figures and tables beside it.")
