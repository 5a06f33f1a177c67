"""Runs the examples in docs/python-client.md, and the agent against a scripted model."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import QUICKSTART, ROOT, Sidecar


def test_the_reference_examples_run():
    page = (ROOT / "docs" / "python-client.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    with Sidecar(QUICKSTART) as sidecar:
        for block in blocks:
            assert "127.0.0.1:50051" in block
            exec(block.replace("127.0.0.1:50051", sidecar.address), {})


def calls(name, arguments):
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}}


def says(text):
    return {"finish_reason": "stop", "message": {"role": "assistant", "content": text}}


def run_agent(sidecar, script):
    """Return what the agent printed, and the requests that the model got."""
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [script[len(requests) - 1]]}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, args=[0.01]).start()
        settings = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
            "OPENAI_API_KEY": "unused",
            "OPENAI_MODEL": "scripted",
            "TOOLCAR_ADDRESS": sidecar.address,
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, ROOT / "examples" / "agent.py", "Well?"]
        try:
            printed = subprocess.check_output(command, env=os.environ | settings, timeout=60)
        finally:
            model.shutdown()
    return printed.decode().strip(), requests


def test_the_agent_lets_the_model_mend_a_call(probe):
    script = [calls("echo", '{"key": ""}'), calls("echo", '{"key": "k"}'), says("It is k.")]
    printed, requests = run_agent(probe, script)
    messages = requests[-1]["messages"]
    assert printed == "It is k."
    assert [m["role"] for m in messages] == ["user", "assistant", "tool", "assistant", "tool"]
    assert "INVALID_RESOURCE_KEY" in messages[2]["content"]
    assert json.loads(messages[4]["content"])["key"] == "k"


def test_the_agent_shows_the_fallback_reply_on_a_system_fault(probe):
    printed, requests = run_agent(probe, [calls("explode", "{}")])
    assert (printed, len(requests)) == ("It is out of order.", 1)


def test_the_agent_gives_up_in_the_end(probe):
    printed, requests = run_agent(probe, [calls("echo", f'{{"number": {n}}}') for n in range(9)])
    assert "no answer" in printed and len(requests) == 8


def test_the_agent_says_when_an_answer_was_cut_off(probe):
    printed, _ = run_agent(probe, [says("It is") | {"finish_reason": "length"}])
    assert printed == "It is [cut off]"
