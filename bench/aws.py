"""What can be said of Lambda from here: a cold start under its emulator, and a bill from counted calls."""

import json
import os
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import samples
from rig import Caller, Rig, Rows
from support import ROOT

PYTHON_HANDLER = """import boto3
table = boto3.client("dynamodb")
def handle(event, context):
    table.get_item(TableName="fetchonce-local", Key={"pk": {"S": "a"}, "sk": {"S": "-"}})
    return {"statusCode": 200}
"""

# Dollars in us-east-1.
GB_SECOND, INVOCATION, API_CALL = 0.0000133334, 0.20e-6, 3.50e-6
WRITE_UNIT, READ_UNIT, SQS_CALL, S3_PUT, S3_GET, GB_MONTH, GB_OUT = (
    0.625e-6,
    0.125e-6,
    0.40e-6,
    5e-6,
    0.4e-6,
    0.023,
    0.09,
)
# Seconds: each call to AWS, and the site.
CALL, ORIGIN = 0.01, 1.0


def first_answer(command: list[str], folder: str, settings: dict[str, str], event: bytes) -> float:
    """The emulator starts the function only when its first event comes."""
    emulator = next(ROOT.glob(f".tools/aws/lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-{platform.machine()}"))
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        front, back = (f"127.0.0.1:{listener.getsockname()[1]}" for listener in (one, two))
    addresses = ["--runtime-interface-emulator-address", front, "--runtime-api-address", back]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [emulator, *addresses, *command], cwd=folder, env=os.environ | settings, stdout=quiet, stderr=quiet
    ) as process:
        time.sleep(0.2)
        began = time.perf_counter()
        answer = urllib.request.urlopen(f"http://{front}/2015-03-31/functions/function/invocations", event).read()
        took = time.perf_counter() - began
        process.terminate()
    assert json.loads(answer)["statusCode"] == 200, answer
    return 1000 * took


def cold_start(_: Rig) -> Rows:
    samples.create("fetchonce-local")
    text = (
        (ROOT / "events/env.json")
        .read_text()
        .replace("http://host.docker.internal:14566", os.environ["AWS_ENDPOINT_URL"])
    )
    settings, event = json.loads(text)["Parameters"], (ROOT / "events/accept-markdown.json").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "handler.py").write_text(PYTHON_HANDLER)
        commands = (
            [str(samples.TARGET / "lambda/accept/bootstrap")],
            [sys.executable, "-m", "awslambdaric", "handler.handle"],
        )
        runs = [[first_answer(command, folder, settings, event) for command in commands] for _ in range(9)]
    own, python = map(statistics.median, zip(*runs, strict=True))
    yield (
        "Cold start to the first accept",
        f"{own:.0f} ms",
        f"Python and boto3 {python:.0f} ms",
        f"{own / python:.2f}",
        "at most 0.2",
    )


def cost(rig: Rig) -> Rows:
    """For an async request that is collected with one GET. The calls are those that the simulation's tests pin."""
    with rig.server() as server:
        caller, sample = Caller(server), {}
        for render in ("never", "always"):
            answers = [caller.call("/markdown", url=url, sync=True, render=render) for url in rig.publish(40)]
            sample[render] = statistics.fmean(
                int(response.headers["x-processing-time-ms"]) / 1000 for response, _ in answers
            )
        size = statistics.fmean(len(body) for _, body in answers) / 1e9

    def function(megabytes: int, seconds: float) -> float:
        return INVOCATION + megabytes / 1024 * seconds * GB_SECOND

    # Rows are under 1 KB. A transaction doubles a row's units, and the due index adds one.
    collect = API_CALL + function(512, 3 * CALL) + 2 * READ_UNIT + S3_GET + size * GB_OUT
    hit = API_CALL + function(256, 2 * CALL) + READ_UNIT + 2 * WRITE_UNIT + collect
    accept = API_CALL + function(256, 3 * CALL) + READ_UNIT + (4 * 2 + 1) * WRITE_UNIT + SQS_CALL
    site = 3 * READ_UNIT + 2 * WRITE_UNIT
    # A worker that waits for the site also looks at the queue once.
    ledger = site + 3 * SQS_CALL + 2 * READ_UNIT + (1 + 3 * 2 + 1 + 1) * WRITE_UNIT + S3_PUT + 2 * size * GB_MONTH
    # 1,024 MB has 0.58 of a core. A batch of one is the worst case: ten share their wait for the site.
    static = accept + ledger + function(1024, ORIGIN + 9 * CALL + sample["never"] / 0.58) + collect
    rendered = static + function(1024, ORIGIN + sample["always"]) + function(3008, ORIGIN + sample["always"])
    yield (
        "AWS cost of 1,000 static pages",
        f"${1000 * static:.3f}",
        "Firecrawl $0.83",
        f"{static / 0.00083:.2f}",
        "at most $0.05",
    )
    yield "Of 1,000 rendered pages", f"${1000 * rendered:.3f}", "", "", ""
    yield "Of 1,000 hits", f"${1000 * hit:.3f}", "", "", ""
