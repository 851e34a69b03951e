import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pyarrow.compute as pc
import pytest
from pyarrow import parquet
from ray import serve
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import raysad
from raysad import synthetic
from raysad.distributed.runtime import token_place
from tests.helpers import as_frames, as_poses, free_port, listening_addresses, wait_for

TOKEN = {"Authorization": "Bearer open-sesame"}


@pytest.fixture(scope="module")
def service(local_ray, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAYSAD_API_TOKEN", "open-sesame")
        with raysad.serving(model, port=free_port(), max_replicas=2) as running:
            yield running


@pytest.fixture(scope="module")
def client(service):
    limits = httpx.Limits(max_connections=None)
    with httpx.Client(
        base_url=service.url, headers=TOKEN, timeout=120, limits=limits, trust_env=False
    ) as opened:
        yield opened


@pytest.fixture(scope="module")
def clip(odd):
    return odd.poses.filter(pc.field("frame") < 260)


def camera(service, query="", headers=TOKEN):
    return connect(f"ws{service.url[4:]}/v1/stream{query}", additional_headers=headers, proxy=None)


def say(socket, message):
    socket.send(message if isinstance(message, str) else json.dumps(message))
    return json.loads(socket.recv(timeout=60))


def raw_scores(reply):
    return [row["raw_score"] for row in reply.json()["frames"]]


def scorers():
    details = serve.context._get_global_client().get_serve_details()
    replicas = details["applications"]["raysad"]["deployments"]["Scorer"]["replicas"]
    return [replica["pid"] for replica in replicas if replica["state"] == "RUNNING"]


@contextmanager
def under_load(client, clip, clients=6):
    body, replies, done = json.dumps({"poses": as_poses(clip)}), [], threading.Event()

    def ask():
        while not done.is_set() and len(replies) < 20_000:
            replies.append(client.post("/v1/score", content=body))

    with ThreadPoolExecutor(clients) as pool:
        asking = [pool.submit(ask) for _ in range(clients)]
        try:
            yield replies
        finally:
            done.set()
    for each in asking:
        each.result()


def test_http_equals_the_command_whatever_shares_its_batch(client, model, clip, normal):
    bodies = [
        {"poses": as_poses(clip)},
        {"poses": as_poses(normal[:300]), "frame_size": [99, 99]},
        {"poses": 3},
    ]
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda body: client.post("/v1/score", json=body), bodies * 2))
    assert [reply.status_code for reply in replies] == [200, 200, 422] * 2
    expected, found = raysad.score(model, clip), replies[3].json()
    np.testing.assert_allclose(raw_scores(replies[3]), expected.frames["raw_score"], rtol=1e-4)
    np.testing.assert_allclose(
        [p["score"] for p in found["people"]], expected.people["score"], atol=1e-4
    )
    assert [event["track"] for event in found["events"]] == expected.events["track"].to_pylist()
    assert found["model"] == model.name == client.get("/healthz").json()["model"]


def test_crowd(client):
    scene = synthetic.crowd("clip", 150)
    tracks = client.post("/v1/crowd", json={"points": scene.to_pylist()}).json()["tracks"]
    assert tracks == raysad.crowd(scene).tracks.to_pylist()


def test_requests_and_replies_of_many_megabytes_pass(client):
    poses = as_poses(synthetic.scene("long", 360, seed=5).poses)
    reply = client.post("/v1/score", json={"poses": poses})
    assert len(reply.content) > 4 * 2**20 and len(reply.json()["people"]) == len(poses)
    points = synthetic.crowd("wide", 1200).to_pylist()
    reply = client.post("/v1/crowd", json={"points": points})
    assert len(reply.request.content) > 4 * 2**20 and len(reply.json()["tracks"]) == 1204


def test_the_documented_examples_work(client):
    for path in ("/v1/score", "/v1/crowd"):
        body = client.get("/openapi.json").json()["paths"][path]["post"]["requestBody"]
        example = body["content"]["application/json"]["example"]
        assert client.post(path, json=example).status_code == 200


def pose(**changes):
    return {"track": "7", "frame": 0, "keypoints": [[1, 2, 1]] * 17} | changes


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("{", 422, "Invalid JSON"),
        ({"poses": [pose(keypoints=[[1, 2, 1]] * 26)]}, 422, "poses.0.keypoints"),
        ({"poses": [pose(keypoints=[[float("inf"), 2, 1]] * 17)]}, 422, "poses.0.keypoints.0.0"),
        ({"poses": [pose(frame=-1)]}, 422, "poses.0.frame"),
        ({"poses": [pose(frame=10**12)]}, 422, "poses.0.frame"),
        ({"poses": [pose(), pose(frame=10**7)]}, 422, "frame runs from 0"),
        ({"poses": [pose()], "fps": 0}, 422, "fps"),
        ({"poses": [pose()]}, 422, "no track long"),
        pytest.param(" " * (33 * 2**20), 413, "body", id="too large"),
    ],
)
def test_bad_input_is_refused_by_name(client, body, status, named):
    reply = client.post("/v1/score", content=body if isinstance(body, str) else json.dumps(body))
    assert reply.status_code == status and named in reply.json()["detail"]


def test_the_token_guards_every_endpoint_and_nothing_listens_wide(service, client):
    for path in ("/v1/score", "/v1/crowd"):
        assert client.post(path, headers={"Authorization": "Bearer guess"}).status_code == 401
    with pytest.raises(InvalidStatus):
        camera(service, headers={})
    assert all(address.is_loopback for address in listening_addresses())


def test_without_a_token_it_will_not_listen_wide(model, monkeypatch):
    monkeypatch.delenv("RAYSAD_API_TOKEN", raising=False)
    with pytest.raises(raysad.RaysadError, match="RAYSAD_API_TOKEN"):
        raysad.serve(model, host="0.0.0.0")


def test_the_stream_equals_the_class_and_outlives_bad_messages(service, model, clip):
    local = raysad.StreamScorer(model, frame_size=(1920, 1080))
    with camera(service, "?frame_size=1920x1080") as socket:
        for message in as_frames(clip):
            reply, expected = say(socket, message), local.update(**message)
            scores = (
                [person["score"] or 0 for person in each["people"]] for each in (reply, expected)
            )
            np.testing.assert_allclose(*scores, atol=1e-4)
            assert [event["track"] for event in reply["events"]] == [
                e["track"] for e in expected["events"]
            ]
            if message["frame"] == 50:
                assert "must rise" in say(socket, message)["error"]
                assert say(socket, "{")["frame"] is None
                assert say(socket, {"frame": 51, "people": [pose(keypoints=[])]})["frame"] == 51


def test_the_example_client_and_the_metrics(service, client, clip, tmp_path):
    parquet.write_table(clip, tmp_path / "clip.parquet")
    script = Path(__file__).parents[2] / "examples/replay.py"
    command = [sys.executable, script, tmp_path / "clip.parquet", f"ws{service.url[4:]}/v1/stream"]
    assert "'type': 'start', 'track': 'runner'" in subprocess.check_output(command, text=True)
    names = ("raysad_windows_scored", "raysad_latency_seconds", "raysad_live_events")
    headers = {"Authorization": f"Bearer {service.metrics_token}"}
    wait_for(lambda: all(n in client.get(service.metrics_url, headers=headers).text for n in names))
    assert Path(token_place()).read_text() == service.metrics_token


def test_replicas_follow_the_load_and_one_may_die(service, client, model, clip):
    wait_for(lambda: len(scorers()) == 1)
    frames = as_frames(clip)
    with under_load(client, clip) as replies, camera(service) as socket:
        wait_for(lambda: len(scorers()) == 2)
        live = [say(socket, message) for message in frames[:30]]
        os.kill(scorers()[0], signal.SIGKILL)
        live += [say(socket, message) for message in frames[30:60]]
    expected = raysad.score(model, clip).frames["raw_score"]
    for reply in replies:
        if reply.status_code != 503 or "retry-after" not in reply.headers:
            np.testing.assert_allclose(raw_scores(reply), expected, rtol=1e-4)
    assert live[-1]["people"][0]["score"] is not None
    wait_for(
        lambda: (
            serve.status().applications["raysad"].deployments["Scorer"].replica_states
            == {"RUNNING": 1}
        )
    )


def test_overload_is_told_to_retry(client):
    body = json.dumps({"points": synthetic.crowd("clip", 600).to_pylist()})
    with ThreadPoolExecutor(24) as pool:
        replies = list(pool.map(lambda _: client.post("/v1/crowd", content=body), range(24)))
    assert {reply.status_code for reply in replies} == {200, 503}
    assert all("retry-after" in reply.headers for reply in replies if reply.status_code == 503)
