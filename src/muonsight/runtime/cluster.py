"""Running work on the workers of a Dask cluster."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from muonsight import __version__
from muonsight.runtime.errors import InputError, needs_extra
from muonsight.runtime.threads import in_order

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")
ClientLike: TypeAlias = "Client | str | None"  # a client, or the address of its scheduler

_PATIENCE = 10  # seconds to wait for the scheduler, and for a worker when it has none
# Hits travel inside their tasks on purpose: the scheduler can then repeat a lost one.
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 GB"}


class Cluster:
    """Work sent here must be a pure function: it is run again if its worker dies."""

    def __init__(self, client: "Client") -> None:
        self.client = client

    def workers(self) -> dict[str, int]:
        """The address and thread count of each worker."""
        deadline = time.monotonic() + _PATIENCE
        while not (workers := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise InputError(
                    "the Dask scheduler has no workers, or has lost them all. Start some with "
                    f"`dask worker {self.client.scheduler.address}`, and run again."
                )
            time.sleep(0.1)
        return workers

    def submit(self, work: Callable[..., Result], *arguments: Any) -> "Future[Result]":
        return self.client.submit(work, *arguments, pure=False)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`. It sends `work` once, and only a few items ahead, so memory stays bounded."""
        ahead, sent = 2 * sum(self.workers().values()), self.submit(partial(_same, work))
        return in_order((self.submit(call, sent, item) for item in items), ahead, self._result)

    def _result(self, future: "Future[Result]") -> Result:
        """Dask itself would wait for ever, and in silence, once the last worker has died."""
        while True:
            try:
                return future.result(timeout=_PATIENCE)
            except TimeoutError:
                if future.status == "error":  # the task's own
                    return future.result()
                self.workers()


def _same(value: Item) -> Item:
    return value


@contextmanager
def connected(client: ClientLike) -> Iterator[Cluster | None]:
    """The cluster behind a client or an address; None stands for this machine's own threads."""
    if client is None:
        yield None
        return
    with needs_extra("cluster", "running on a cluster"):
        import dask
        from distributed import Client, KilledWorker
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connect(client))
        if not isinstance(client, Client) or client.status != "running":
            raise InputError("`client` must be an open Dask client, or a scheduler's address.")
        _check_installs(client)
        stack.enter_context(dask.config.set(_SETTINGS))
        try:
            yield Cluster(client)
        except KilledWorker:
            raise InputError(
                "workers died on one task again and again, most likely for want of memory. Give "
                "them more (`dask worker --memory-limit`), or start more of them."
            ) from None
        except CancelledError:
            raise InputError("the Dask scheduler was lost. Start it, and run again.") from None


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"no Dask scheduler accepts a connection at {address!r} ({str(error).rstrip('.')}). "
            "Give the address that `dask scheduler` prints, as tls://HOST:PORT, and set the same "
            "keys here as there: see docs/clusters.md."
        ) from None


def _check_installs(client: "Client") -> None:
    found: Any = client.get_versions(packages=["muonsight"])
    for name, versions in {"the scheduler": found["scheduler"], **found["workers"]}.items():
        if (version := versions["packages"]["muonsight"]) != __version__:
            raise InputError(
                f"{name} has {f'muonsight {version}' if version else 'no muonsight'}. Install "
                f"version {__version__} wherever the Dask scheduler and workers run."
            )


def worker_threads() -> int:
    """Within a task: how many threads its worker was given."""
    from distributed import get_worker

    return get_worker().state.nthreads
