"""esvbench solve"""

from pathlib import Path
from typing import Any

import click

from esvbench.cli import options


@click.command("solve")
@click.argument("game", type=options.DATA_FILE)
@click.option("--value", metavar="COLUMN", help="The column of values, where several could be.")
@click.option("--out", type=options.OUTPUT_FILE, help="Save every group's value, as .csv, .parquet or .npy.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True, help="Where to solve.")
@options.output_format
@options.spelling
def command(game: Path, value: str | None, out: Path | None, device: str, output_format: str, **hints: Any) -> None:
    """Print the Shapley values and top groups of GAME.

    GAME is a .npy table by bitmask, shapiq's .npz or .json, or a CSV, xlsx or Parquet file; - is standard
    input. The last three need a 'value' column, and either a 'coalition' column (Ann+Bob) or a 0/1 column
    per player.

    \b
    Examples:
      esvbench solve council.csv
      esvbench solve table.npy --out groups.csv --device cuda
    """
    from esvbench.explaining.games import solve
    from esvbench.files.games import read_game
    from esvbench.files.groups import SUFFIXES, write_groups
    from esvbench.files.tables.sheet import Hints
    from esvbench.files.writing import json_text, prepare_output
    from esvbench.solvers.tables.functions import group_values
    from esvbench.system.gpu import check_device
    from esvbench.views.summaries import sections_of

    check_device(device)
    if out:
        prepare_output(out, SUFFIXES, [game])
    table, names = read_game(game, Hints(**hints), value)
    table.flags.writeable = False  # So that `solve` needs no copy.
    if out:
        write_groups(out, group_values(table, device=device), names)
        options.tell(f"Wrote {out}; from bit 0 up, the players are {', '.join(names)}.")
    solved = solve(table, names, device=device)
    if output_format == "json":
        click.echo(json_text([solved.to_dict()]), nl=False)
    else:
        options.show(sections_of(solved))
