import pytest

from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has
from tests.conformance.differences import Difference


@pytest.fixture
def files(api, tmp_path):
    """Asks about the files of an alloc that has a note, a secret, and links that lead out of its folder."""
    (tmp_path / "private").write_text("hunter2")
    script = (
        "printf 0123456789 > local/note; printf hunter2 > secrets/key;"
        f"ln -s {tmp_path}/private local/link; ln -s {tmp_path} local/door; echo ready; {jobs.IDLE}"
    )
    (alloc,) = api.run(jobs.service(script))
    api.printed(alloc, "ready\n")
    return lambda verb, path, **query: api.http.get(
        f"client/fs/{verb}/{alloc['ID']}", params={"path": path} | query
    )


def test_files_are_listed_and_read(files):
    assert {(entry["Name"], entry["IsDir"]) for entry in files("ls", "/").json()} == {
        ("alloc", True),
        ("main", True),
    }
    assert [entry["Name"] for entry in files("ls", "main/local").json()] == ["door", "link", "note"]
    note = files("stat", "main/local/note").json()
    assert_has(note, Name="note", IsDir=False, Size=10)
    assert note["FileMode"].startswith("-rw")
    assert files("cat", "/main/local/note").text == "0123456789"
    assert files("readat", "main/local/note", offset=2, limit=3).text == "234"
    assert files("cat", "alloc/logs/main.stdout.0").text == "ready\n"


def test_what_is_no_file_is_refused(files):
    assert_error(files("stat", "nope"), 404, "nope")
    assert_error(files("ls", "nope"), 404, "nope")
    assert_error(files("cat", "nope"), Difference.FILE_ERRORS(nomad=200, roust=404), "nope")
    assert_error(files("cat", "main"), Difference.FILE_ERRORS(nomad=200, roust=400), "main")


def test_neither_secrets_nor_anything_outside_the_folder_can_be_read(files, tmp_path):
    for path in (
        "main/secrets/key",
        "main/local/link",
        "main/local/door/private",
        "../" * 20 + f"{tmp_path}/private",
    ):
        response = files("cat", path)
        assert "hunter2" not in response.text
        assert response.status_code in Difference.FILE_ERRORS(nomad=[200], roust=[400, 403])
    assert_error(files("ls", "main/secrets"), *Difference.SECRETS(nomad=(200, "key"), roust=(400, "secrets")))
    for path in ("..", "main/local/door"):
        assert files("ls", path).is_error
