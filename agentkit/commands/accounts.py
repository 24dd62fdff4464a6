"""`accounts`: list each provider's accounts, and whether they can take work."""

import time
from typing import Literal

from msgspec import Struct

from agentkit.core.errors import UsageError
from agentkit.engine.project.accounts import Account, Login, known_accounts
from agentkit.engine.project.project import Project
from agentkit.providers.payment.payer import Auth

_State = Login | Literal["disabled", "cooling-down"]


class AccountStatus(Struct, frozen=True, kw_only=True):
    """One account, as `agentkit accounts` lists it."""

    provider: str
    account: str | None
    state: _State
    enabled: bool
    login: Login
    cooling_until: float | None
    home: str | None
    jobs: int | None
    pays: Auth | None = None
    """Whether a login or a key pays. None if neither was found."""
    payer: str | None = None
    """Which login or key pays, or why none can, in words."""


def accounts(project: Project) -> list[AccountStatus]:
    """Return each provider's accounts, and whether each can take work."""
    known = known_accounts(project.settings, project.env)
    return [_status_of(project, account) for account in known]


def _status_of(project: Project, account: Account) -> AccountStatus:
    login, home = account.login(project.env), account.home(project.env)
    until = project.ledger.cooldown(account.label).until
    is_cooling = until > time.time()
    state: _State = login
    if not account.settings.enabled:
        state = "disabled"
    elif is_cooling:
        state = "cooling-down"
    pays, payer = _payer_of(project, account)
    return AccountStatus(
        provider=account.provider.name,
        account=account.name,
        state=state,
        enabled=account.settings.enabled,
        login=login,
        cooling_until=until if is_cooling else None,
        home=str(home) if home else None,
        jobs=account.settings.jobs,
        pays=pays,
        payer=payer,
    )


def _payer_of(project: Project, account: Account) -> tuple[Auth | None, str | None]:
    try:
        payer = account.usual_payer(project, project.settings)
    except UsageError as error:
        return None, error.message
    if payer is None:
        return None, None
    return payer.kind, payer.description
