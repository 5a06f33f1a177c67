"""What was asked and answered, to be held against what the tools really did."""

import itertools
import json
from collections import Counter

from toolcar.v1 import errors_pb2, service_pb2

# How often a payment behaves in each way.
HABITS = {"quick": 400, "slow": 40, "raise": 8, "hang": 3, "crash": 3, "child": 1, "spin": 1}
# Errors hold no value and the log holds no value, so this shows only in results.
MARK = "s3cret"


class Books:
    def __init__(self, random):
        self.random = random
        self.faults = []
        self.endings = Counter()
        self._numbers = itertools.count()
        self._ran, self._never_started = set(), set()

    def request(self, name, **arguments):
        token = f"{MARK}-{next(self._numbers)}"
        text = json.dumps({"token": token, **arguments})
        return service_pb2.CallToolRequest(name=name, arguments_json=text, call_id=token)

    def payment(self, how=None):
        how = how or self.random.choices(list(HABITS), list(HABITS.values()))[0]
        request = self.request(self.random.choice(["pay", "pay_async"]), how=how)
        if self.random.random() < 0.3:
            request.run_id = f"run-{self.random.randrange(10**6)}"
        return request

    def note(self, request, response):
        """Take the answer to a request. Return its code, or "OK"."""
        token, error, ok = request.call_id, response.error, not response.HasField("error")
        ending = "OK" if ok else errors_pb2.ErrorCode.Name(error.code)
        self.endings[ending] += 1
        if response.call_id != token or (ok and json.loads(response.content).strip() != token):
            self.faults.append(f"{token} got another call's answer")
        if not ok and MARK in response.content:
            self.faults.append(f"the error of {token} holds a value")
        if request.name.startswith("pay"):
            if ok:
                self._ran.add(token)
            # With a key, one of its repeats may have started.
            elif error.execution == errors_pb2.EXECUTION_NOT_STARTED:
                self._never_started.update([] if request.idempotency_key else [token])
        return ending

    def audit(self, ledger, log):
        effects = Counter(ledger.split())
        for tokens, fault in [
            ([token for token, count in effects.items() if count > 1], "ran twice"),
            (self._ran - effects.keys(), "succeeded without running"),
            (self._never_started & effects.keys(), "ran, but was said not to have started"),
        ]:
            self.faults += [f"{token} {fault}" for token in tokens]
        if MARK in log:
            self.faults.append("the log holds a value")
