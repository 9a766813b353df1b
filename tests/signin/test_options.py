"""The options of `serve` that keep tenants apart."""

import pytest

from tests.cli.driving import run


@pytest.mark.parametrize("kind", ["JWT", "OIDC"])
def test_an_empty_variable_does_not_put_all_tenants_in_one_space(kind):
    variable = f"AGUI_HITL_{kind}_TENANT_CLAIM"
    # Without its other options, this issuer would be refused too, so no server ever starts.
    words = "serve", "tests.signin.firm:agent", f"--{kind.lower()}-issuer", "https://login.example"
    assert f"{variable} is empty" in run(*words, env={variable: ""}, code=1).err
