"""esvbench solve"""

from pathlib import Path
from typing import Any

import click

from esvbench.cli import options


@click.command("solve")
@click.argument("game", type=options.INPUT_FILE)
@click.option("--out", type=options.OUTPUT_FILE, help="Save every group's value, as .csv or .npy.")
@options.output_format
@options.spelling
def command(game: Path, out: Path | None, output_format: str, **hints: Any) -> None:
    """Print the Shapley values and top groups of GAME.

    GAME is a .npy table by bitmask, shapiq's .npz layout, or a CSV or xlsx file. Those need a 'value'
    column, and either a 'coalition' column (Ann+Bob) or a 0/1 column per player.

    \b
    Examples:
      esvbench solve council.csv
      esvbench solve table.npy --out groups.csv
    """
    from esvbench.explaining.games import solve
    from esvbench.files.data import Hints
    from esvbench.files.games import read_game, write_groups
    from esvbench.files.writing import json_text, prepare_output
    from esvbench.solvers.tables.functions import group_values
    from esvbench.views.summaries import sections_of

    if out:
        prepare_output(out, (".csv", ".npy"), [game])
    table, names = read_game(game, Hints(**hints))
    table.flags.writeable = False  # So that `solve` needs no copy.
    solved = solve(table, names)
    if output_format == "json":
        click.echo(json_text([solved.to_dict()]), nl=False)
    else:
        options.show(sections_of(solved))
    del solved
    if out:
        write_groups(out, group_values(table), names)
        options.tell(f"Wrote {out}")
