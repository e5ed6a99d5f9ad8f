"""What the language takes from the machine: files, keys, the environment and its own modules."""

import base64
import os
import subprocess
import sys
from pathlib import Path

import bcrypt
import pytest
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from roust_protocol.errors import SpecError
from roust_protocol.hcl import load_job
from tests.unit.hcl.reading import evaluated, refusals, using, value_of, variable

SHARED = Path(__file__).parents[4] / "shared"


def test_a_path_starts_at_the_folder_or_at_home(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_bytes(b"kept as it is\r\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert value_of('file("a.txt")', folder=tmp_path) == "kept as it is\r\n"
    assert value_of('file("~/a.txt")', folder=Path("/")) == "kept as it is\r\n"
    assert value_of('pathexpand("~")', folder=Path("/")) == str(tmp_path)


@pytest.mark.parametrize(
    "call",
    ["file(@)", "filebase64(@)", "fileexists(@)", 'fileset(dirname(@), "*")', "abspath(@)", "pathexpand(@)"],
)
def test_without_a_folder_a_file_learns_nothing_of_the_machine(tmp_path, call):
    (tmp_path / "secret").write_text("secret")
    call = call.replace("@", f'"{tmp_path}/secret"')
    assert value_of(call, folder=tmp_path)
    [refusal] = refusals(using(call))
    assert "file functions are turned off" in refusal


def test_only_the_environment_that_is_passed_in_sets_variables(monkeypatch):
    monkeypatch.setenv("NOMAD_VAR_v", "secret")
    assert value_of("var.v", variable('default = "default"')) == "default"


def test_variables_may_come_as_text():
    assert value_of("var.v", variable(), variable_text='v = ["a"]') == ["a"]


def as_variable(key):
    return {"v": key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()}


def test_rsadecrypt_does_not_test_a_huge_prime():
    numbers = rsa.RSAPrivateNumbers(prime := 2**19937 - 1, 3, 3, 1, 1, 1, rsa.RSAPublicNumbers(3, 3 * prime))
    key = numbers.private_key(unsafe_skip_rsa_key_validation=True)
    [refusal] = refusals(using('rsadecrypt("", var.v)', variable()), variables=as_variable(key))
    assert "at most 4096 bits" in refusal


def test_rsadecrypt_undoes_an_encryption():
    key = rsa.generate_private_key(65537, 2048)
    secret = base64.b64encode(key.public_key().encrypt("né".encode(), padding.PKCS1v15())).decode()
    assert value_of(f'rsadecrypt("{secret}", var.v)', variable(), variables=as_variable(key)) == "né"


def test_bcrypt_gives_a_hash_that_checks():
    assert bcrypt.checkpw(b"word", value_of('bcrypt("word", 4)').encode())


def test_a_file_saved_on_windows_or_a_mac_means_the_same():
    text = using("<<-E\n  lín\n  %{ if true ~}\n  e\n  %{ endif }\n  E").rstrip() + " # no final line break"
    saved = "\ufeff" + text.replace("\n", "\r\n").replace("í", "i\u0301")
    assert evaluated(saved) == (evaluated(text)[0], [])


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), (using(1).encode("utf-16"), "save it as UTF-8"), (b"#" * 1_000_001, "longer")],
    ids=["missing", "utf-16", "huge"],
)
def test_a_file_that_cannot_be_read_gives_one_error(tmp_path, content, words):
    path = tmp_path / "web.nomad"
    if content:
        path.write_bytes(content)
    with pytest.raises(SpecError, match=words) as caught:
        load_job(path)
    assert [problem.where for problem in caught.value.problems] == [str(path)]


def test_the_parser_and_the_functions_are_loaded_on_first_use_and_the_grammar_is_cached(tmp_path):
    script = f"""
import sys
from roust_protocol.hcl.language import evaluate_job
def loaded():
    return [name.rpartition(".")[2] for name in sys.modules if ".hcl.functions." in name]
assert "lark" not in sys.modules
evaluate_job({using("1 + 1")!r}, "f", [])
assert loaded() == [] and "roust_protocol.hcl.arithmetic" not in sys.modules
evaluate_job({using("upper(1)")!r}, "f", [])
assert loaded() == ["calling", "strings"]
"""
    environ = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environ, check=True)
    assert (tmp_path / "roust" / "hcl-grammar").stat().st_size > 0


@pytest.mark.skipif(not (SHARED / "jobs").is_dir(), reason="the third-party job files are not in ../shared")
def test_real_job_files_are_evaluated_without_a_problem():
    paths = list((SHARED / "jobs").rglob("*.nomad.hcl"))
    assert paths
    for path in paths:
        assert not refusals(path.read_text(encoding="utf-8")), path


def test_a_search_of_folders_that_link_to_themselves_ends(tmp_path):
    for name in "ab":
        (tmp_path / name).symlink_to(".")
    assert "more than 1000000 steps" in str(refusals(using('fileset(".", "**/*.nope")'), folder=tmp_path))
