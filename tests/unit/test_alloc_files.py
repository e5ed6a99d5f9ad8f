"""What a reader of an alloc's folder can reach, whatever its tasks have put there."""

import os
import socket
import stat
from contextlib import suppress

import pytest
from msgspec.msgpack import encode

from roust_agent.desk import files, paths
from roust_agent.desk.paths import AllocFolder
from roust_protocol.errors import NotFound, Refused
from roust_protocol.node_requests import MAX_CHUNK, ListFiles, ReadFile, StatFile

pytestmark = pytest.mark.timeout(30)


@pytest.fixture
def root(tmp_path):
    """Afterwards, no descriptor may be left open."""
    root = tmp_path / "0123abcd"
    for name in (
        "0123abcd/web/local",
        "0123abcd/web/secrets",
        "0123abcd/alloc/secrets",
        "0123abcd-neighbour",
    ):
        (tmp_path / name).mkdir(parents=True)
    (root / "web/local/note").write_text("0123456789")
    (root / "web/secrets/note").write_text("secret")
    (root / "alloc/secrets/note").write_text("only a name")
    (tmp_path / "0123abcd-neighbour/note").write_text("secret")
    before = set(os.listdir("/proc/self/fd"))
    yield root
    assert set(os.listdir("/proc/self/fd")) <= before


def read(root, path, **options):
    return files.read(AllocFolder(root, ["web"]), ReadFile("default", "id", path, **options))


def describe(root, path):
    return files.describe(AllocFolder(root, ["web"]), StatFile("default", "id", path))


def listing(root, path, after=""):
    return files.list_page(AllocFolder(root, ["web"]), ListFiles("default", "id", path, after))


@pytest.mark.parametrize("path", ["web/local/note", "/web//./local/note", "alloc/../web/local/../local/note"])
def test_a_path_starts_from_the_allocs_folder(root, path):
    assert read(root, path).data == b"0123456789"
    assert describe(root, path).size == 10


@pytest.mark.parametrize(
    ("options", "data", "caught_up"),
    [
        ({"offset": 2, "limit": 3}, b"234", False),
        ({"offset": -3}, b"789", True),
        ({"offset": -99, "limit": 1}, b"0", False),
        ({"offset": 10}, b"", True),
    ],
)
def test_a_range_counts_from_either_end(root, options, data, caught_up):
    chunk = read(root, "web/local/note", **options)
    assert (chunk.data, chunk.caught_up, chunk.truncated) == (data, caught_up, False)


def test_a_file_that_has_shrunk_says_so(root):
    chunk = read(root, "web/local/note", offset=11)
    assert (chunk.truncated, chunk.offset) == (True, 0)


def test_a_huge_file_is_read_a_chunk_at_a_time(root):
    os.truncate(root / "web/local/note", 2**40)
    assert len(read(root, "web/local/note").data) == MAX_CHUNK


@pytest.mark.parametrize("target", ["note", "../local/note", "../../web/local/note", "{root}/web/local/note"])
def test_a_link_that_stays_inside_works(root, target):
    (root / "web/local/link").symlink_to(target.format(root=root))
    (root / "alloc/door").symlink_to("../web/local")

    assert read(root, "alloc/door/link").data == b"0123456789"
    assert read(root, "alloc/door/../local/note").data == b"0123456789"
    assert [(f.name, f.mode[0]) for f in listing(root, "alloc/door").files] == [("link", "l"), ("note", "-")]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("../../../0123abcd-neighbour", "escapes"),
        ("{root}-neighbour", "escapes"),
        ("{root}/../0123abcd-neighbour", "escapes"),
        ("/proc/self/root{root}-neighbour", "escapes"),
        ("../secrets", "secrets folder"),
        ("{root}/web/secrets", "secrets folder"),
        ("../../alloc/../web/./secrets/", "secrets folder"),
        ("link", "Too many levels"),
    ],
)
def test_a_link_leads_neither_out_nor_to_secrets(root, target, words):
    (root / "web/local/link").symlink_to(target.format(root=root))

    for ask, path in (
        (read, "web/local/link/note"),
        (describe, "web/local/link"),
        (listing, "web/local/link"),
    ):
        with pytest.raises(Refused, match=words):
            ask(root, path)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("../0123abcd-neighbour/note", "escapes"),
        ("/web/../../0123abcd/web/local/note", "escapes"),
        ("web/secrets/note", "secrets folder"),
        ("web/local/../secrets/absent", "secrets folder"),
        ("web/local\0/note", "NUL"),
        ("web", "is a directory"),
        ("x" * 300, "too long"),
    ],
)
def test_a_bad_path_is_refused(root, path, words):
    with pytest.raises(Refused, match=words):
        read(root, path)


def test_only_a_tasks_own_secrets_folder_is_secret(root):
    assert read(root, "alloc/secrets/note").data == b"only a name"


@pytest.mark.parametrize("path", ["nope", "web/local/note/below"])
def test_an_error_does_not_give_away_where_the_folder_is(root, path):
    with pytest.raises(NotFound, match="no such file") as error:
        read(root, path)
    assert str(root) not in str(error.value)


def test_a_folder_that_is_swapped_for_a_link_at_any_step_is_never_followed(root, monkeypatch):
    local, real_open, seen = root / "web/local", os.open, set()

    def swapping_open(*args, **options):
        if next(steps, None) == 0:
            local.rename(root / "web/away")
            local.symlink_to(f"{root}-neighbour")
        return real_open(*args, **options)

    monkeypatch.setattr(paths.os, "open", swapping_open)
    for step in range(5):
        steps = iter(range(step, -1, -1))
        try:
            seen.add(read(root, "web/local/note").data)
        except Refused:
            seen.add("refused")
        local.unlink()
        (root / "web/away").rename(local)
    assert seen == {b"0123456789", "refused"}


def test_the_allocs_folder_itself_may_not_be_a_link(root):
    root.rename(root.with_name("away"))
    root.symlink_to(f"{root}-neighbour")
    with pytest.raises(NotFound):
        read(root, "note")


def test_pipes_sockets_and_devices_are_described_but_never_opened(root, monkeypatch):
    monkeypatch.chdir(root / "alloc")
    os.mkfifo("pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    with suppress(PermissionError):
        os.mknod("zero", stat.S_IFCHR | 0o666, os.makedev(1, 5))

    for name in set(os.listdir()) - {"secrets"}:
        assert describe(root, f"alloc/{name}").mode[0] in "psc"
        for ask in (read, listing):
            with pytest.raises(Refused, match=r"only a plain file|not a directory"):
                ask(root, f"alloc/{name}")


def test_every_listed_name_is_text_and_leads_back_to_its_file(root):
    names = [b"caf\xe9", "café".encode(), b"a\nb\x1b[0m", b"\\xff", b"\xfe" * 255, b"-", b"%2e%2e"]
    for name in names:
        (root / "alloc" / os.fsdecode(name)).write_bytes(name)

    page = listing(root, "alloc")

    assert encode(page)
    assert sorted(read(root, f"alloc/{f.name}").data for f in page.files if not f.is_folder) == sorted(names)


def test_a_date_past_the_calendar_is_brought_back(root):
    os.utime(root / "web/local/note", (0, -(2**31)))
    assert describe(root, "web/local/note").modified_at == 0


def test_a_long_listing_comes_in_pages_up_to_a_limit(root, monkeypatch):
    monkeypatch.setattr(files, "PAGE", 4)
    monkeypatch.setattr(files, "MAX_ENTRIES", 6)
    for name in "edcba":
        (root / "web/local" / name).touch()

    first, second = listing(root, "web/local"), listing(root, "web/local", after="d")
    assert [f.name for f in first.files + second.files] == [*"abcde", "note"]
    assert (first.more, second.more) == (True, False)

    (root / "web/local/one more").touch()
    with pytest.raises(Refused, match="over 6 entries"):
        listing(root, "web/local")


def test_depth_is_limited(root):
    deep = "alloc" + "/d" * paths.MAX_DEPTH
    (root / deep).mkdir(parents=True)

    assert describe(root, deep.removesuffix("/d")).is_folder
    with pytest.raises(Refused, match="directories deep"):
        describe(root, deep)
