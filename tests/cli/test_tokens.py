"""Making tokens, logging in with them, and working with the least that a task needs."""

import re
import stat
import time

import pytest
from msgspec.structs import replace

from roust_protocol.credentials import Credential
from roust_protocol.files import context_path, write_json
from roust_protocol.timings import DAY
from tests.cli.program import eventually


def life(token):
    return token["expires_at"] and round(token["expires_at"] - token["created_at"])


def test_a_token_is_created_listed_and_revoked(roust):
    created = roust("token", "create", "ci", "--allow", "write@prod", "node-read", "--ttl", "90d")
    assert re.fullmatch(r"roust1-[\w-]+\n", created.stdout)
    assert 'Created token "ci", which expires' in created.stderr
    as_ci = {"ROUST_TOKEN": created.stdout}

    listing = roust("token", "list").stdout
    assert re.search(r"^ci +\w+ ago +operator +in 90d +node-read write@prod$", listing, re.M)
    assert re.search(r"^Allows +node-read write@prod$", roust("token", "self", env=as_ci).stdout, re.M)
    assert life(roust.json("token", "self", env=as_ci)) == 90 * DAY
    assert "is taken" in roust.refuses("token", "create", "ci", "--allow", "read")
    assert 'did you mean "ci"?' in roust.refuses("token", "revoke", "cii")

    roust("token", "revoke", "ci")
    assert "revoked" in roust.refuses("token", "self", env=as_ci)
    assert "ci" not in [token["name"] for token in roust.json("token", "list")]


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [
        ("--join node", DAY),
        ("--join server", 3600),
        ("--join node --ttl 1d12h", 1.5 * DAY),
        ("-allow=read join-server --allow join-node", 3600),
        ("--allow read", None),
    ],
)
def test_a_token_that_joins_always_expires(roust, flags, seconds):
    created = roust("token", "create", *flags.split())
    assert life(roust.json("token", "self", env={"ROUST_TOKEN": created.stdout})) == seconds
    assert ("all the cluster's keys" in created.stderr) == ("server" in flags)


def test_an_expired_token_is_refused_and_listed_as_such(roust):
    token = roust("token", "create", "brief", "--allow", "read", "--ttl", "1ms").stdout
    eventually(lambda: time.time() > Credential.from_token(token).expires_at + 1)
    assert "this token expired at" in roust.refuses("job", "status", env={"ROUST_TOKEN": token})
    assert re.search(r"^brief .* expired \w+ ago", roust("token", "list").stdout, re.M)


@pytest.mark.parametrize("piped", [True, False])
def test_login_saves_a_private_context(roust, offline, piped):
    token = roust.token("list-jobs")["ROUST_TOKEN"]
    login = offline("login", stdin=token) if piped else offline("login", token.strip())
    assert "which allows list-jobs@default" in login.stdout
    assert stat.S_IMODE(context_path(offline.home).stat().st_mode) == 0o600
    assert offline.json("job", "status") == []


def test_login_on_a_terminal_does_not_show_the_token(roust, offline):
    token = roust.token("list-jobs")["ROUST_TOKEN"]
    with offline.start("login", terminal=True) as login:
        login.expect("Token")
        login.type(token)
        assert login.finish() == 0
    assert token[:20] not in login.output


def test_login_saves_nothing_that_would_be_of_no_use(roust, offline):
    joining, revoked = roust.token("join-node"), roust.token("read")
    roust("token", "revoke", roust.json("token", "self", env=revoked)["name"])

    assert "only joins machines" in offline.refuses("login", stdin=joining["ROUST_TOKEN"])
    assert "revoked" in offline.refuses("login", stdin=revoked["ROUST_TOKEN"])
    assert "not a whole roust token" in offline.refuses("login", stdin=revoked["ROUST_TOKEN"][:-9])
    assert not context_path(offline.home).exists()


@pytest.mark.parametrize(("ca", "complaint"), [(b"theirs", "another cluster"), (b"", "a dev cluster's")])
def test_login_replaces_another_clusters_context_only_by_force(roust, offline, ca, complaint):
    token, context = roust.token("read")["ROUST_TOKEN"], context_path(offline.home)
    write_json(context, other := replace(Credential.from_token(token), name="other", ca=ca))

    assert complaint in offline.refuses("login", stdin=token)
    assert Credential.load(context) == other
    assert "in place of the one that was there" in offline("login", "--force", stdin=token).stdout
    assert Credential.load(context).jwt == Credential.from_token(token).jwt


def test_a_change_is_made_even_if_the_token_may_not_follow_it(roust):
    submit, scale, lifecycle = map(roust.token, ("submit-job", "scale-job", "alloc-lifecycle"))

    def unfollowed(*command, env):
        assert re.search("accepted.*may not follow.*lacks read-job", roust(*command, env=env).stderr)

    def running():
        allocs = roust.json("job", "status", "web")["allocations"]
        return [alloc["id"] for alloc in allocs if alloc["status"] == "running"]

    unfollowed("job", "run", roust.job_file(), env=submit)
    (first,) = eventually(running)
    unfollowed("alloc", "signal", "-s", "cont", "web[0]", env=lifecycle)
    unfollowed("alloc", "restart", "web[0]", env=lifecycle)
    unfollowed("alloc", "stop", "web[0]", env=lifecycle)
    unfollowed("job", "scale", "web", 2, env=scale)
    eventually(lambda: len(now := running()) == 2 and first not in now)
    unfollowed("job", "stop", "web", env=submit)
    eventually(lambda: not running())


def test_a_batch_job_is_not_run_if_the_token_could_not_wait_for_it(roust):
    submit, file = roust.token("submit-job"), roust.job_file("sums", "true", type="batch")
    assert "--wait needs a token with read-job" in roust.refuses("job", "run", "--wait", file, env=submit)
    assert roust.json("job", "status") == []
    roust("job", "run", file, env=submit)
    assert "Nothing changed" in roust("job", "run", file, env=submit).stdout


def test_logs_need_only_read_logs(roust):
    roust("job", "run", "--wait", roust.job_file("sums", "seq 3", type="batch"))
    reader = roust.token("read-logs")
    assert roust("alloc", "logs", "-f", "-n", 2, "sums[0]", env=reader).stdout == "2\n3\n"
    assert "lacks read-job" in roust.refuses("alloc", "status", "sums[0]", env=reader)


def test_status_says_who_asked(roust):
    ada = {"ROUST_TOKEN": roust("token", "create", "ada", "--allow", "write", "node-write").stdout}
    evaluation = re.search(r"evaluation (\w+)", roust("job", "run", roust.job_file(), env=ada).stdout)[1]
    roust("node", "eligibility", "--disable", "node-2", env=ada)

    assert re.search(r"^Submitted by +ada$", roust("job", "status", "web").stdout, re.M)
    assert re.search(r"^Asked by +ada$", roust("eval", "status", evaluation).stdout, re.M)
    assert re.search(r"^Changed by +ada$", roust("node", "status", "node-2").stdout, re.M)
