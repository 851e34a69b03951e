"""The endpoints: who may call, how much at once, and what a failure looks like."""

import hashlib
import hmac
import ipaddress
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.requests import HTTPConnection
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from raysad import __version__
from raysad.errors import RaysadError
from raysad.pose.model import Model
from raysad.pose.stream import Stream
from raysad.pose.windows import Windows
from raysad.service import messages
from raysad.service.messages import (
    CrowdRequest,
    Frame,
    ScoreRequest,
    Source,
    keypoints_of,
    validated,
)

TOKEN_VARIABLE = "RAYSAD_API_TOKEN"
MOST_AT_ONCE = {"score": 64, "crowd": 8, "stream": 500}
# WebSocket close codes.
REFUSED, TRY_LATER = 1008, 1013


class Busy(Exception):
    """Nothing is wrong with the request: it may be sent again."""


class Backend(Protocol):
    model: Model
    gpu: bool

    async def score(self, body: bytes) -> bytes: ...
    async def crowd(self, body: bytes) -> bytes: ...
    async def errors(
        self, model: Model, frame_size: tuple[int, int] | None, windows: Windows
    ) -> np.ndarray: ...
    async def check(self) -> None: ...
    def observe_frame(self, began: float, reply: dict[str, Any]) -> None: ...


def token_digest() -> str | None:
    """The digest travels to replicas; the token itself does not."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    return _digest(token) if token else None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    return host == "localhost"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _authorise(connection: HTTPConnection, digest: str | None) -> None:
    if digest is None:
        if not is_loopback((connection.scope.get("server") or [""])[0]):
            raise HTTPException(
                403, f"Set {TOKEN_VARIABLE} on the server to serve beyond loopback."
            )
        return
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(_digest(token.strip()), digest):
        raise HTTPException(
            401, "Send the token as 'Authorization: Bearer ...'.", {"WWW-Authenticate": "Bearer"}
        )


def _try_later(busy: Busy) -> HTTPException:
    return HTTPException(503, str(busy), {"Retry-After": "1"})


async def _body(request: Request) -> bytes:
    refusal = HTTPException(
        413, f"body: over {messages.MAX_BODY_BYTES >> 20} MiB. Send it in parts."
    )
    if int(request.headers.get("content-length", 0)) > messages.MAX_BODY_BYTES:
        raise refusal
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > messages.MAX_BODY_BYTES:
            raise refusal
    return bytes(body)


def _documented(kind: type[BaseModel]) -> dict[str, Any]:
    """A replica parses the body, not the ingress, so its schema is given by hand."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs")
    for field in schema["properties"].values():
        if "$ref" in field.get("items", {}):
            field["items"] = definitions[field["items"]["$ref"].rpartition("/")[2]]
    example = {
        name: field["examples"][0]
        for name, field in schema["properties"].items()
        if "examples" in field
    }
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": schema, "example": example}},
        },
        "security": [{}, {"bearer": []}],
    }


def build_app(backend: Backend, digest: str | None) -> FastAPI:
    app = FastAPI(
        title="raysad",
        version=__version__,
        description="Live cameras use the WebSocket at `/v1/stream`.",
    )
    under_way = Counter[str]()

    @contextmanager
    def admitted(kind: str) -> Iterator[None]:
        if under_way[kind] >= MOST_AT_ONCE[kind]:
            raise Busy(f"{MOST_AT_ONCE[kind]} {kind} requests are under way already.")
        under_way[kind] += 1
        try:
            yield
        finally:
            under_way[kind] -= 1

    async def answer(
        request: Request, kind: str, work: Callable[[bytes], Awaitable[bytes]]
    ) -> Response:
        _authorise(request, digest)
        try:
            with admitted(kind):
                return Response(await work(await _body(request)), media_type="application/json")
        except RaysadError as error:
            raise HTTPException(422, str(error)) from None
        except Busy as busy:
            raise _try_later(busy) from None

    @app.post("/v1/score", openapi_extra=_documented(ScoreRequest))
    async def score(request: Request) -> Response:
        """Score one clip's poses. Gives `model`, `frames`, `people` and `events`."""
        return await answer(request, "score", backend.score)

    @app.post("/v1/crowd", openapi_extra=_documented(CrowdRequest))
    async def crowd(request: Request) -> Response:
        """Judge one scene's paths. Gives `tracks`, worst first."""
        return await answer(request, "crowd", backend.crowd)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """200 once a scoring replica answers."""
        try:
            await backend.check()
        except Busy as busy:
            raise _try_later(busy) from None
        return {"status": "ready", "model": backend.model.name}

    @app.websocket("/v1/stream")
    async def stream(socket: WebSocket) -> None:
        try:
            _authorise(socket, digest)
        except HTTPException:
            return await socket.close(REFUSED)
        await socket.accept()
        try:
            with admitted("stream"), suppress(WebSocketDisconnect):
                await _converse(socket, backend)
        except (RaysadError, Busy) as error:
            await socket.send_json({"frame": None, "error": str(error)})
            await socket.close(TRY_LATER if isinstance(error, Busy) else REFUSED)

    app.openapi().setdefault("components", {})["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"}
    }
    return app


async def _converse(socket: WebSocket, backend: Backend) -> None:
    """A stream keeps the model that it began with, as its state belongs to that model."""
    source, model = validated(Source, dict(socket.query_params)), backend.model
    model.require_live(backend.gpu)
    stream = Stream(model, source.camera, source.fps, source.frame_size)
    while (received := await socket.receive())["type"] == "websocket.receive":
        began, text = time.perf_counter(), received.get("text") or received.get("bytes") or ""
        try:
            if len(text) > messages.MAX_MESSAGE_BYTES:
                text = ""
                raise RaysadError(f"message: over {messages.MAX_MESSAGE_BYTES >> 20} MiB.")
            message = validated(Frame, text)
            tracks = [person["track"] for person in message.people]
            windows = stream.take(message.frame, tracks, keypoints_of(message.people))
            reply = stream.judge(await backend.errors(model, source.frame_size, windows))
            backend.observe_frame(began, reply)
        except (RaysadError, Busy) as error:
            reply = {"frame": _frame_in(text), "error": str(error)}
        await socket.send_text(to_json(reply).decode())


def _frame_in(text: str | bytes) -> int | None:
    with suppress(ValueError, LookupError, TypeError):
        return frame if isinstance(frame := from_json(text)["frame"], int) else None
    return None
