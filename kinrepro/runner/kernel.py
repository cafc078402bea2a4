"""Executing notebooks under papermill, in one kernel of this Python interpreter."""

import builtins
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import nbformat
import papermill
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from kinrepro.core.errors import UserError
from kinrepro.core.files import write_atomically
from kinrepro.runner.cleaning import clean_notebook

RESET_TIMEOUT_SECONDS = 60


def execute_notebooks(
    sources: Sequence[Path],
    output_directory: Path,
    parameters: Mapping[str, Any],
    environment: Mapping[str, str] | None = None,
) -> list[Path]:
    """Execute `sources` in order, and return the paths of the executed copies in `output_directory`.

    Each notebook starts with an empty namespace. Imported libraries and worker processes are shared, since
    loading them takes longer than most cached notebooks do. A notebook that fails is kept as the log.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    kernel = _SharedKernelManager(environment or {})
    try:
        for source_path in sources:
            print(f"Running {source_path.name}", file=sys.stderr)
            _execute_notebook(source_path, output_directory / source_path.name, parameters, kernel)
            kernel.open_clients.close()
    finally:
        if kernel.has_kernel:
            run_sync(kernel.shutdown_kernel)()
        kernel.open_clients.close()
    return [output_directory / source_path.name for source_path in sources]


class _SharedKernelManager(AsyncKernelManager):
    """nbclient starts this kernel on first use, but neither stops it nor closes its clients."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        super().__init__()
        self.environment, self.open_clients = dict(environment), ExitStack()

    @property
    def kernel_spec(self) -> KernelSpec:
        """This interpreter's kernel, since the installed python3 kernel may be another environment's."""
        return KernelSpec(**get_kernel_dict(), env=self.environment)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        """Discard the kernel's own log. The cells' output arrives through the notebook."""
        await super().start_kernel(**options, stderr=subprocess.DEVNULL)

    def client(self, **options: Any) -> Any:
        client = super().client(**options)
        self.open_clients.callback(client.stop_channels)
        return client

    def reset_namespace(self) -> None:
        if self.has_kernel:
            if not run_sync(self.is_alive)():
                raise DeadKernelError
            client = self.blocking_client()
            self.open_clients.callback(client.stop_channels)
            # `%reset` would also run two full garbage collections.
            client.execute("%reset_selective -f .", silent=True, reply=True, timeout=RESET_TIMEOUT_SECONDS)


def _execute_notebook(
    source_path: Path, output_path: Path, parameters: Mapping[str, Any], kernel: _SharedKernelManager
) -> None:
    try:
        kernel.reset_namespace()
        executed_notebook = papermill.execute_notebook(
            clean_notebook(nbformat.read(source_path, as_version=4), keep_outputs=False),
            str(output_path.absolute()).replace("{", "{{").replace("}", "}}"),  # papermill calls str.format
            dict(parameters),
            km=kernel,
            progress_bar=False,
            stderr_file=sys.stderr,
        )
    except DeadKernelError:
        raise UserError(
            f"{source_path.name}: its kernel was killed, possibly for lack of memory. "
            "Run again with fewer --jobs"
        ) from None
    except papermill.PapermillExecutionError as error:
        is_os_error = issubclass(getattr(builtins, error.ename, Exception), OSError)
        is_user_error = error.traceback == [error.evalue]  # see `UserError._render_traceback_`
        if is_os_error or is_user_error:
            raise UserError(error.evalue) from None
        raise
    with write_atomically(output_path) as temporary_path:
        nbformat.write(clean_notebook(executed_notebook, keep_outputs=True), temporary_path)
