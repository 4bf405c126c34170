"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from esvbench.errors import WorkerError, describe, import_extra

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 10


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    """A client of the scheduler, once it has a worker; None if there is no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address} ({describe(error)}).") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise WorkerError(f"The Dask scheduler at {address} has no workers.") from error
        yield client
