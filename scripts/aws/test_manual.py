"""The manual's own commands, and an upgrade of a stack that holds data."""

import os
import re
import shutil

import boto3
import pexpect
import samples
from conftest import eventually
from deployment import SITE, Deployment, deploy, resources_of
from samples import ROOT


def copy_of_checkout(folder):
    """SAM writes its build and the answers into the folder that it runs in."""
    for entry in ROOT.iterdir():
        if entry.name in ("template.yaml", "samconfig.toml"):
            shutil.copy(entry, folder)
        elif entry.name != ".aws-sam":
            (folder / entry.name).symlink_to(entry)
    if os.environ["ARCHITECTURE"] == "x86_64":
        config = folder / "samconfig.toml"
        config.write_text(
            config.read_text().replace(
                '# parameter_overrides = "Architecture=x86', 'parameter_overrides = "Architecture=x86'
            )
        )
    return folder


def run(command, folder, answers):
    """Presses Enter at each question that `answers` does not name. Gives the questions."""
    settings = {**os.environ, "SAM_CLI_POLL_DELAY": "1"}
    terminal, asked = pexpect.spawn("sh", ["-c", command], cwd=folder, env=settings, encoding="utf-8", timeout=600), []
    while terminal.expect([r"([^\t\r\n]+?)(?: \[[^\r\n]*\])?: $", pexpect.EOF]) == 0:
        question = re.sub(r"\x1b\[[0-9;]*m", "", terminal.match[1]).removeprefix("Parameter ")
        assert question not in asked, f"{question} was asked again"
        asked.append(question)
        terminal.sendline(answers.get(question, ""))
    terminal.close()
    assert terminal.exitstatus == 0, terminal.before
    return asked


def test_a_first_deployment_with_every_optional_answer_left_blank(web, tmp_path):
    manual, folder = (ROOT / "docs/deploy.md").read_text(), copy_of_checkout(tmp_path)
    [first] = re.findall(r"(?m)^sam build --config-env no-browser && .*", manual)
    # The last two are for the stand-in, which cannot stream and has no web.
    answers = {"Deploy this changeset?": "y", "Architecture": os.environ["ARCHITECTURE"]}
    answers |= {"ResponseMode": "buffered", "ConnectTo": web.route}
    assert {"ModelKeySecret", "ResidentialProxySecret"} < set(run(first, folder, answers))
    stack = Deployment("fetchonce")
    assert "RenderFunction" not in stack.ids and "north hedge" in stack.project()[1].markdown(f"{SITE}/first").data

    # SAM updates its stack of image repositories each time. ministack refuses that, as nothing in it has changed.
    stacks = boto3.client("cloudformation")
    names = [stack["StackName"] for stack in stacks.describe_stacks()["Stacks"]]
    stacks.delete_stack(StackName=next(name for name in names if re.fullmatch(r"fetchonce-\w{8}-CompanionStack", name)))
    again = first.replace(" --guided", "") + " --no-fail-on-empty-changeset"
    assert set(run(again, folder, answers)) <= {"Deploy this changeset?"}


def test_an_upgrade_keeps_the_data(web):
    name, stacks = "fetchonce-old", boto3.client("cloudformation")
    stacks.create_stack(StackName=name, TemplateBody=(ROOT / "scripts/aws/releases/0.1.0.yaml").read_text())
    eventually(lambda: stacks.describe_stacks(StackName=name)["Stacks"][0]["StackStatus"] == "CREATE_COMPLETE")
    old = resources_of(name)
    token = boto3.client("secretsmanager").get_secret_value(SecretId=old["AdminToken"])["SecretString"]
    samples.fill(old["Table"], old["Bucket"])

    stack = deploy(name, Browser="false", ConnectTo=web.route)
    assert old.items() <= stack.ids.items() and stack.token == token
    client = stack.client(samples.API_KEY)
    assert client.result("done".zfill(40)).data == samples.RESULT
    boto3.client("lambda").invoke(FunctionName=stack.ids["SweepFunction"], Payload="{}")
    assert "north hedge" in client.wait("open".zfill(40)).data
    eventually(lambda: web.visits("/hook"))
    assert stack.usage({"org_id": samples.ORG}) == {"used": 2, "running": 0}
