"""The option that every command with --out shares."""

from typing import Annotated

from typer import Option

Force = Annotated[bool, Option("--force", help="Replace what is at --out, even if this command did not write it.")]
