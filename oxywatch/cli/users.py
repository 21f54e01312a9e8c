"""`users`: who may sign in to the page and API. A running server follows each change at once."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from oxywatch.errors import InputError
from oxywatch.server.access.roles import Role

if TYPE_CHECKING:
    from oxywatch.server.access.accounts import Accounts

users = typer.Typer(help="Manage who may sign in to the page and API.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="It is recorded as the author of each entry.")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Give an existing name a new secret and role.")
]


@users.command()
def add(
    name: Name, role: Annotated[Role, typer.Option()] = Role.VIEWER, replace: Replace = False
) -> None:
    """Add a person, or a wall display. The password is asked for, or read from a pipe."""
    from oxywatch.server.access.accounts import with_password

    accounts = _accounts(unless_taken=None if replace else name)
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    accounts.put(name, with_password(role, password))
    typer.echo(f"{name} can sign in as a {role}. Users are kept in {accounts.path}.")


@users.command()
def token(
    name: Name, role: Annotated[Role, typer.Option()] = Role.FEED, replace: Replace = False
) -> None:
    """Add a program, and print its token. It cannot be shown again."""
    from oxywatch.server.access.accounts import with_token

    account, text = with_token(role)
    _accounts(unless_taken=None if replace else name).put(name, account)
    typer.echo(text)


@users.command()
def remove(name: Name) -> None:
    """Remove a person or a program, and end their sessions and open pages."""
    _accounts().remove(name)


@users.command("list")
def list_users() -> None:
    """Print each name, its role, and whether it has a password or a token."""
    for name, account in sorted(_accounts().read().items()):
        typer.echo(f"{name}\t{account.role}\t{'password' if account.salt else 'token'}")


def _accounts(unless_taken: str | None = None) -> "Accounts":
    from oxywatch.server.access.accounts import Accounts
    from oxywatch.settings import load_settings

    accounts = Accounts(load_settings())
    if unless_taken in accounts.read():
        raise InputError(f"{unless_taken!r} exists. --replace gives it a new secret and role")
    return accounts
