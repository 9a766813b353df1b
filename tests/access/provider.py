"""A stand-in OpenID Connect provider that can answer wrongly. tests/signin has a real one."""

import time
from contextlib import asynccontextmanager

import jwt
from aiohttp import web

from tests.access.test_jwt import KEYS, public


class Provider:
    """A test changes its attributes. The code of a sign-in is that sign-in's nonce."""

    def __init__(self):
        self.configuration, self.claims, self.tokens, self.statuses = {}, {}, {}, {}
        self.userinfo = {"sub": "approver"}
        self.key, self.algorithm = KEYS["RS256"], "RS256"

    @asynccontextmanager
    async def running(self):
        runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _answer(self, request):
        name = request.path.rpartition("/")[2]
        if name in self.statuses:
            return web.Response(status=self.statuses[name], text="<h1>Not JSON</h1>")
        if name == "token":
            self.posted = await request.post()
            tokens = {"access_token": "access", "id_token": self._id_token(self.posted["code"])}
            return web.json_response(_without_none(tokens | self.tokens))
        documents = {"keys": {"keys": [public("RS256")]}, "userinfo": self.userinfo}
        return web.json_response(documents.get(name, self._configuration()))

    def _configuration(self):
        names = ("authorization", "token", "userinfo", "end_session")
        usual = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
        usual |= {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        usual["id_token_signing_alg_values_supported"] = ["RS256", "HS256", "none"]
        return _without_none(usual | self.configuration)

    def _id_token(self, nonce):
        now = int(time.time())
        usual = {"iss": self.url, "aud": "inbox", "sub": "approver", "nonce": nonce}
        claims = _without_none(usual | {"iat": now, "exp": now + 600} | self.claims)
        return jwt.encode(claims, self.key, self.algorithm, {"kid": "RS256"})


def _without_none(values):
    return {name: value for name, value in values.items() if value is not None}
