"""esvbench compile"""

import time

import click

from esvbench.errors import EsvbenchError


@click.command("compile")
def command() -> None:
    """Compile every kernel ahead, as for a container image. It takes a few minutes.

    The kernels are kept in the installation, and are read from there even once it is read-only. Set NUMBA_CACHE_DIR
    to keep them elsewhere. They fit only this kind of processor, unless NUMBA_CPU_NAME names a wider one.
    """
    from esvbench.cli.compiling_jobs import JOBS
    from esvbench.system.kernel_cache import writable_folder

    folder = writable_folder()
    if folder is None:
        raise EsvbenchError("There is no folder in which to keep the kernels; set NUMBA_CACHE_DIR to a writable one.")
    for name, job in JOBS.items():
        start = time.monotonic()
        job()
        click.echo(f"Compiled for {name} in {time.monotonic() - start:.0f} s")
    click.echo(f"The kernels are kept under {folder}")
