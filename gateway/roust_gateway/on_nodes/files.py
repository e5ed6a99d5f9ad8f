"""A task's logs and an alloc's files, under /v1/client/fs."""

from codecs import getincrementaldecoder
from collections.abc import AsyncIterator, Callable

import msgspec
from msgspec.structs import replace

from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.on_nodes.allocs import alloc_of, task_of
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json, date
from roust_gateway.streams import Chunks, Stream, with_heartbeats
from roust_protocol.errors import quoted
from roust_protocol.node_requests import Chunk, FileInfo, ReadFile, ReadLog

routes = Routes()

_TEXT, _BINARY = "text/plain; charset=utf-8", "application/octet-stream"
_SNIFFED = 512
_HEARTBEAT = 1.0


@routes.get("/v1/client/fs/ls/{id}")
async def ls(call: Call) -> object:
    client, alloc = await alloc_of(call)
    return [_entry(info) for info in await client.list_files(alloc, call.text("path", "/"))]


@routes.get("/v1/client/fs/stat/{id}")
async def stat(call: Call) -> object:
    path, (client, alloc) = _path(call), await alloc_of(call)
    info, kind = await client.stat_file(alloc, path), _BINARY
    if info.mode.startswith("-"):
        kind = _content_type(b"".join([data async for data in client.read_file(alloc, path, limit=_SNIFFED)]))
    return _entry(info) | {"ContentType": kind}


@routes.get("/v1/client/fs/cat/{id}")
@routes.get("/v1/client/fs/readat/{id}")
async def cat(call: Call) -> object:
    path, (client, alloc) = _path(call), await alloc_of(call)
    request = ReadFile(client.namespace, alloc, path, call.number("offset"))
    limit = None if call.text("limit") == "-1" else call.number("limit") or None
    return await _reply(client.chunks(request, limit=limit), plain=True)


@routes.get("/v1/client/fs/stream/{id}")
async def stream(call: Call) -> object:
    path, offset, from_end = _path(call), call.number("offset"), _is_from_end(call)
    client, alloc = await alloc_of(call)
    if from_end:
        offset = -offset or (await client.stat_file(alloc, path)).size
    request = ReadFile(client.namespace, alloc, path, offset)
    return await _reply(client.chunks(request, follow=call.flag("follow", True)), plain=False)


@routes.get("/v1/client/fs/logs/{id}")
async def logs(call: Call) -> object:
    task, kind, offset, from_end = task_of(call), call.text("type"), call.number("offset"), _is_from_end(call)
    if kind not in ("stdout", "stderr"):
        raise HttpError(400, "must provide log type (stdout/stderr)")
    client, alloc = await alloc_of(call)
    request = ReadLog(client.namespace, alloc, task, "stdout" if kind == "stdout" else "stderr")
    if from_end and offset:
        offset = -offset
    elif from_end:  # Nomad then begins with the newest file
        last = await anext(client.chunks(replace(request, offset=-1)))
        offset = last.offset - last.file_offset
    elif offset:  # and counts from the oldest that is left
        first = await anext(client.chunks(request))
        offset += first.offset - len(first.data)
    chunks = client.chunks(replace(request, offset=offset), follow=call.flag("follow"))
    return await _reply(chunks, call.flag("plain"))


async def _reply(chunks: AsyncIterator[Chunk], plain: bool) -> Stream:
    render: Callable[[Chunk], bytes] = (lambda chunk: chunk.data) if plain else _frame
    first = render(await anext(chunks))  # so that a refusal gets its status
    rest: Chunks = (data async for chunk in chunks if (data := render(chunk)))
    if not plain:
        return Stream(first, with_heartbeats(rest, b"{}", _HEARTBEAT), "application/json")
    reply = Stream(first, rest, _TEXT)
    reply.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"  # a task wrote this
    return reply


def _frame(chunk: Chunk) -> bytes:
    if chunk.truncated:
        return msgspec.json.encode({"File": chunk.file, "FileEvent": "file truncated"})
    frame = {"Data": chunk.data, "File": chunk.file, "Offset": chunk.file_offset}
    return msgspec.json.encode(frame) if chunk.data else b""


def _entry(info: FileInfo) -> Json:
    return {
        "Name": info.name,
        "IsDir": info.is_folder,
        "Size": info.size,
        "FileMode": info.mode,
        "ModTime": date(info.modified_at),
    }


def _content_type(start: bytes) -> str:
    text = getincrementaldecoder("utf-8")("replace").decode(start)  # it may end in the midst of a character
    return _BINARY if "\0" in text or "\ufffd" in text else _TEXT


def _path(call: Call) -> str:
    if not call.text("path"):
        raise HttpError(400, "must provide a file name, as ?path=alloc/logs")
    return call.text("path")


def _is_from_end(call: Call) -> bool:
    if (origin := call.text("origin", "start")) not in ("start", "end"):
        raise HttpError(400, f"origin must be start or end, not {quoted(origin)}")
    return origin == "end"
