"""The render function's binary under the emulator, as Lambda would run its image."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import httpx
import pytest
from cfnlint.decode import cfn_yaml
from conftest import PAGE, eventually
from samples import ROOT, TARGET
from test_events import EMULATOR, free_port

NOBODY = 65534
NOISE = """<canvas id=c width=1350 height=1500></canvas><script>const dots = new ImageData(1350, 1500);
dots.data.forEach((_, at) => dots.data[at] = Math.random() * 256); c.getContext('2d').putImageData(dots, 0, 0)</script>"""


@pytest.fixture(params=["false", "true"], ids=["several processes", "one process"])
def invoke(request, web):
    """The user can write to the temporary folder alone, if the tests run as root and so can choose one."""
    with tempfile.TemporaryDirectory() as folder:
        programs = [shutil.copy(program, folder) for program in (EMULATOR, TARGET / "lambda/render/bootstrap")]
        (scratch := Path(folder) / "tmp").mkdir()
        Path(folder).chmod(0o755)
        scratch.chmod(0o1777)
        port = free_port()
        addresses = ["--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
        addresses += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
        settings = {"PATH": "/usr/bin:/bin", "TMPDIR": str(scratch), "FETCHONCE_CONNECT_TO": web.route}
        settings["FETCHONCE_BROWSER_SINGLE_PROCESS"] = request.param
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        emulator = subprocess.Popen([programs[0], *addresses, programs[1]], env=settings, cwd=folder, **user)
        url = f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations"
        eventually(
            lambda: subprocess.run(["curl", "-s", "--noproxy", "*", f"127.0.0.1:{port}"], check=False).returncode == 0
        )
        yield lambda event: httpx.post(url, json=event, trust_env=False, timeout=90).json()
        emulator.terminate()
        emulator.wait(20)
        eventually(lambda: not list(scratch.iterdir()))


def test_a_small_capture_comes_back_and_a_large_one_is_uploaded(invoke):
    event = json.loads((ROOT / "events/render-screenshot.json").read_text())
    views = invoke(event)["done"]["Ok"]["views"]
    assert base64.b64decode(views["screenshot"]["Ok"]).startswith(b"\x89PNG")
    assert PAGE[-20:] in base64.b64decode(views["flattened"]["Ok"])

    s3, place = boto3.client("s3"), {"Bucket": "renders", "Key": "large"}
    s3.create_bucket(Bucket="renders")
    noise = {
        "url": "http://example.com/",
        "status": 200,
        "headers": [],
        "bytes": base64.b64encode(b"<html>" + NOISE.encode()).decode(),
    }
    event["request"]["fetched"], event["upload_url"] = [noise], s3.generate_presigned_url("put_object", place)
    assert invoke(event) == "uploaded"
    assert len(json.load(s3.get_object(**place)["Body"])["views"]["screenshot"]["Ok"]) > 6_000_000


def test_the_proxy_comes_with_the_visit(invoke):
    event = json.loads((ROOT / "events/render-screenshot.json").read_text())
    event["request"]["policy"]["residential"] = True
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        proxy.settimeout(30)
        answer = pool.submit(invoke, event | {"proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}"})
        with proxy.accept()[0] as tunnel:
            assert tunnel.recv(1000).startswith(b"CONNECT 127.0.0.1:")
        assert "Err" in answer.result()["done"]
    assert "which is not set here" in invoke(event)["done"]["Err"]["error"]


def test_its_role_can_only_write_its_log():
    role = cfn_yaml.load(str(ROOT / "template.yaml"))["Resources"]["RenderRole"]["Properties"]
    [policy] = role["Policies"]
    [statement] = policy["PolicyDocument"]["Statement"]
    assert all(action.startswith("logs:") for action in statement["Action"]) and "ManagedPolicyArns" not in role
