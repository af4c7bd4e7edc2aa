"""The `verify` command."""

import gc
import importlib
import io
import os
import pkgutil
import sys
import threading
from typing import TYPE_CHECKING, Annotated

from verify import __version__
from verify.cli import commands
from verify.cli.failures import exit_codes, steady_streams

if TYPE_CHECKING:
    import typer


def application() -> "typer.Typer":
    import typer  # here, so that Ctrl-C during the import is caught too

    app = typer.Typer(
        help="Prove what an optimizer does when its learning rate is too large to converge.",
        epilog="Example: verify certify --example paper-3d --lr 5e-7",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    flag = typer.Option("--version", callback=_show_version, help="Show the version and exit.")

    @app.callback()
    def options(version: Annotated[bool, flag] = False) -> None:
        """The flag acts through its callback."""

    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        # Typer would take an EOFError or a broken pipe for the user's wish, and exit 1.
        app.command(module.name)(exit_codes()(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"verify {__version__}")
        sys.exit(0)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Statements are full of mathematical signs, and a file's name can be in any encoding.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with steady_streams(), exit_codes():
            application()(arguments, prog_name="verify")
    except SystemExit as stop:
        # Python would wait for a compilation that Ctrl-C or the time limit has left behind.
        if arguments is None and any(t.name.startswith("compiler") for t in threading.enumerate()):
            os._exit(int(stop.code or 0))
        if arguments is None:
            gc.freeze()  # or it spends a third of a second collecting SymPy's and Numba's objects
        raise
