"""`--secret HF_TOKEN` finds the token wherever the Hugging Face Hub's own client would."""

import hashlib
import secrets
from pathlib import Path

import pytest

from e2e.devices.boxes import BUSYBOX, LocalBox, SshBox
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, refused
from e2e.launch.test_secrets import files_holding

SECRET = ("--secret", "HF_TOKEN")
SHOW_DIGEST = 'printf %s "$HF_TOKEN" | sha256sum'
# Best first: a variable, and where the token's file lies below the path that it names.
PLACES = {
    "HF_TOKEN": None,
    "HUGGING_FACE_HUB_TOKEN": None,
    "HF_TOKEN_PATH": "",
    "HF_HOME": "token",
    "XDG_CACHE_HOME": "huggingface/token",
    "HOME": ".cache/huggingface/token",
}


def log_in(rrun: Rrun, variable: str) -> str:
    """Returns a new token. It lacks the Hub's prefix, so that masking alone cannot keep it out of files."""
    token, below = secrets.token_hex(16), PLACES[variable]
    if below is None:
        rrun.env[variable] = token
    else:
        file = Path(rrun.env.setdefault(variable, f"{rrun.env['HOME']}/{variable.lower()}"), below)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{token}\n")
    return token


def digest(token: str) -> str:
    return f"{hashlib.sha256(token.encode()).hexdigest()}  -\n"


@pytest.mark.parametrize("best", PLACES)
def test_the_best_place_wins_and_the_token_is_stored_nowhere(rrun: Rrun, local: LocalBox, best: str) -> None:
    places = list(PLACES)
    token, *_ = [log_in(rrun, variable) for variable in places[places.index(best) :]]
    result = local.sh(SHOW_DIGEST, *SECRET, "--wait-cleanup")
    assert result.out == digest(token)
    assert files_holding(rrun.home, token) + files_holding(rrun.project, token) == []
    assert token not in result.err + str(rrun.show())


def test_an_empty_variable_does_not_hide_the_saved_token(rrun: Rrun, local: LocalBox) -> None:
    rrun.env["HF_TOKEN"] = ""
    token = log_in(rrun, "HOME")
    assert local.sh(SHOW_DIGEST, *SECRET).out == digest(token)


def test_the_saved_token_reaches_a_container_and_leaves_no_trace_on_its_host(rrun: Rrun, remote: SshBox) -> None:
    token = log_in(rrun, "HOME")
    assert remote.sh(SHOW_DIGEST, *SECRET, *BUSYBOX).out == digest(token)
    assert remote.host.shell(f"grep -rlsF -D skip {token} /home /tmp /var/log /var/lib/docker/containers").stdout == ""


def test_the_saved_token_is_sent_only_when_asked_for(rrun: Rrun, local: LocalBox) -> None:
    token = log_in(rrun, "HOME")
    assert token not in local.variables().values()


def test_with_no_token_anywhere_the_error_says_how_to_log_in(rrun: Rrun) -> None:
    assert_says(refused(rrun, *SECRET, "--", "true"), "HF_TOKEN", "login")
