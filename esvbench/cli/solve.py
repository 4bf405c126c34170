"""esvbench solve"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esvbench.cli import options
from esvbench.errors import InputError

if TYPE_CHECKING:
    from esvbench.explaining.given_games.forms import GivenGame


@click.command("solve")
@click.argument("game")
@click.option(
    "--players", metavar="N|LIST", callback=options.comma_list, help="A function's number of players, or their names."
)
@click.option("--trust", is_flag=True, help="Allow a GAME that is imported, which runs its code.")
@click.option(
    "--budget", type=int, help="Most coalitions to evaluate.  [default: exact to 4,000,000, else an estimate]"
)
@click.option("--cache", type=options.OUTPUT_FILE, help="SQLite file that keeps each finished call.")
@click.option("--noisy", is_flag=True, help="The function's answers are random.")
@options.methods
@click.option(
    "--threshold", type=float, help="For patterns, the value at which a coalition wins.  [default: a 0/1 game]"
)
@options.solving
@click.option("--index", help="Also give Moebius, Banzhaf, SII, k-SII, FSII or STII.")
@click.option("--order", type=int, help="The index's largest sets.  [default: 2; for Moebius, all]")
@click.option("--value", metavar="COLUMN", help="The column of values, where several could be.")
@click.option(
    "--out",
    type=options.OUTPUT_FILE,
    help="The groups' values, or the index, as .csv, .parquet or .npy; or a .html or .png.",
)
@options.output_format
@options.spelling
def command(
    game: str, index: str | None, order: int | None, out: Path | None, output_format: str, **given: Any
) -> None:
    """Print the Shapley values and top groups of GAME.

    GAME is a .npy table by bitmask, shapiq's .npz or .json, or a CSV, xlsx or Parquet file; - is standard
    input. The last three need a 'value' column, and either a 'coalition' column (Ann+Bob) or a 0/1 column
    per player. Or it is module:name, a function from a boolean array of coalitions to their values.

    \b
    Examples:
      esvbench solve council.csv --index k-SII --order 3
      esvbench solve table.npy --out groups.csv
      esvbench solve retrain:accuracy --trust --players 20 --budget 2000 --workers 2 --cache calls.db
    """
    from esvbench.explaining.advice import on_command_line
    from esvbench.explaining.given_games.solving import GameOptions, analyse_game, is_exact
    from esvbench.explaining.request import Request
    from esvbench.files.groups import SUFFIXES
    from esvbench.files.writing import json_text, prepare_output
    from esvbench.solvers.indices import Index
    from esvbench.system.cluster import dask_client
    from esvbench.views import game_export
    from esvbench.views.export import PICTURE_SUFFIXES
    from esvbench.views.summaries import sections_of

    methods = options.chosen_methods(given)
    request = Request(seed=given["seed"], budget=given["budget"], precision=given["precision"])
    suffix = out.suffix.lower() if out else ""
    if order is not None and not index:
        raise click.UsageError("--order needs --index.")
    if (index or suffix in SUFFIXES) and not methods[0].answers_class.has_groups:
        raise click.UsageError("--index, and an --out of values, need the method shapley.")
    if out:
        prepare_output(out, SUFFIXES + PICTURE_SUFFIXES, [Path(source) for source in (game, given["cache"]) if source])

    # A function that prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), dask_client(given["scheduler"]) as client:
        loaded = _load(game, given)
        chosen = Index.named(index, order, len(loaded.names)) if index else None
        if (chosen or suffix == ".npy") and not is_exact(loaded, request, given["solver"], given["noisy"]):
            raise InputError("--index and a .npy file need an exact answer, and this one would be an estimate.")
        if chosen and suffix == ".npy":
            raise InputError("An index is saved as .csv or .parquet.")
        workers = client or given["workers"]
        calling = GameOptions(workers, given["cache"], given["noisy"], given["threshold"], spell=on_command_line)
        results: list[Any] = analyse_game(loaded, methods, request, calling)
    values = results[0].interaction_index(chosen.name, chosen.order) if chosen else None
    if out:
        game_export.write(out, results, values)
        has_masks = suffix in SUFFIXES and not chosen
        bits = f"; from bit 0 up, the players are {', '.join(map(str, loaded.names))}" if has_masks else ""
        options.tell(f"Wrote {out}{bits}.")
    if output_format == "json":
        click.echo(json_text([game_export.record(results, values)]), nl=False)
    else:
        sections = [section for result in results for section in sections_of(result)]
        options.show(sections if values is None else [*sections, game_export.index_section(values)])


def _load(source: str, given: dict[str, Any]) -> GivenGame:
    from esvbench.explaining.given_games.forms import given_game
    from esvbench.files.games import read_game
    from esvbench.files.models import import_named, is_import
    from esvbench.files.tables.sheet import Hints

    listed = given["players"]
    players = int(listed[0]) if listed and len(listed) == 1 and listed[0].isdecimal() else None
    names = None if players is not None else listed
    if is_import(source):
        game = import_named(source, given["trust"], "a game")
        if callable(game) and not listed and not hasattr(game, "n_players"):
            raise click.UsageError("A function needs --players: their number, or their names.")
        return given_game(game, names, players)
    if source != "-" and not Path(source).exists():
        raise InputError(f"The game {source} does not exist.")
    hints = Hints(**{name: given[name] for name in ("encoding", "decimal", "sheet", "header", "drop")})
    table, names_in_file = read_game(Path(source), hints, given["value"])
    table.flags.writeable = False  # It is ours, so it needs no copy.
    return given_game(table, names or names_in_file, players)
