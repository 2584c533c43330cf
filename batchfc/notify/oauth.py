"""Gets an access token by OAuth 2's client credentials grant (RFC 6749, section 4.4)."""

import json
from urllib.parse import quote

from batchfc.config.schema import OAuth
from batchfc.util import secrets

from .errors import Undelivered

MICROSOFT_TOKEN_URL = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token"
MAX_SECONDS = 60
MAX_ANSWER_BYTES = 1 << 20


def token_url(settings: OAuth) -> str:
    return settings.token_url or MICROSOFT_TOKEN_URL.format(tenant=quote(str(settings.tenant_id), safe=""))


def access_token(settings: OAuth) -> str:
    from batchfc.util import web

    form = {
        "grant_type": "client_credentials",
        "client_id": settings.client_id,
        "client_secret": settings.client_secret,
        "scope": settings.scope,
    }
    try:
        answer = web.request("POST", token_url(settings), MAX_ANSWER_BYTES, form=form, seconds=MAX_SECONDS)
    except web.WebError as error:
        raise Undelivered(f"[email.oauth] got no token: {error}") from None
    try:
        token = str(json.loads(answer)["access_token"])
    except (ValueError, LookupError, TypeError):
        raise Undelivered("[email.oauth] got an answer without a token. Check token_url.") from None
    secrets.remember(token)
    return token
