import re

from harness import QUICKSTART, ROOT, Sidecar


def test_the_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guards.md").read_text(), re.S)
    with Sidecar(QUICKSTART) as sidecar:
        exec(example, {"client": sidecar.client})
