- name: an unknown tool
  steps:
    - call: {name: ecko}
      expect: {ok: false, error: {code: TOOL_NOT_FOUND, execution: EXECUTION_NOT_STARTED, suggestions: [echo]}}

- name: arguments that are cut off
  steps:
    - call: {name: echo, arguments: '{"text": "a'}
      expect: {error: {code: INVALID_JSON}}

- name: arguments that break the contract
  steps:
    - call: {name: produce, arguments: {}}
      expect: {error: {code: INVALID_ARGUMENTS, violations: [{field: size, rule: required}]}}

- name: a malformed key and an unknown one
  steps:
    - call: {name: find, arguments: {key: ""}}
      expect: {error: {code: INVALID_RESOURCE_KEY, violations: [{field: key, rule: string.min_len}]}}
    - call: {name: find, arguments: {key: a}}
      expect: {error: {code: RESOURCE_NOT_FOUND, execution: EXECUTION_FINISHED}}

- name: a rejection with the contract's reason
  steps:
    - call: {name: fail, arguments: {text: reject}}
      expect: {error: {code: REJECTED, reason: PLAN_EXPIRED, message: The plan has expired.}}

- name: too much of arguments, also past what the sidecar will receive
  steps:
    - call: {name: echo, arguments: {text: $(x * 2000000)}}
      expect: {error: {code: ARGUMENTS_TOO_LARGE, execution: EXECUTION_NOT_STARTED}}
    - call: {name: echo, arguments: {text: $(x * 68000000)}}
      expect: {error: {code: ARGUMENTS_TOO_LARGE, execution: EXECUTION_NOT_STARTED}}
    - {call: {name: echo}, expect: {ok: true}}

- name: a loop
  steps:
    - {repeat: 3, call: &same {name: echo, runId: $FOLDER}, expect: {ok: true}}
    - {call: *same, expect: {error: {code: LOOP_DETECTED}}}

- name: the retry budget counts down
  steps:
    - {call: &bad {name: produce, arguments: {}, runId: $FOLDER}, expect: {error: {retriesLeft: 2}}}
    - {call: *bad, expect: {error: {retriesLeft: 1}}}
    - {call: *bad, expect: {error: {code: RETRIES_EXHAUSTED, fallbackReply: {$matches: Sorry}}}}

- name: missing context
  steps:
    - {call: {name: whoami}, expect: {error: {code: MISSING_CONTEXT}}}

- name: a rate limit
  steps:
    - {call: {name: rationed}, expect: {ok: true}}
    - {call: {name: rationed}, expect: {error: {code: RATE_LIMITED, execution: EXECUTION_NOT_STARTED}}}

- name: an idempotency key runs a call once and belongs to its arguments
  steps:
    - touch: go
    - repeat: 2
      call: {name: charge, arguments: {folder: $FOLDER}, idempotencyKey: $FOLDER}
      expect: {value: {text: done}}
    - lines: {started: 1}
    - call: {name: charge, arguments: {folder: $FOLDER/.}, idempotencyKey: $FOLDER}
      expect: {error: {code: IDEMPOTENCY_CONFLICT}}

- name: a timeout shortens the tool's own
  steps:
    - {call: {name: nap, arguments: {size: 0}}, expect: {ok: true}}
    - call: {name: nap, arguments: {size: 90}, timeoutMs: 500}
      expect: {error: {code: DEADLINE_EXCEEDED, execution: EXECUTION_UNKNOWN}}

- name: an exception, with the tool's fallback
  steps:
    - call: {name: explode}
      expect:
        content: {$matches: '"fallback":\{"text":"unknown"\}'}
        error: {code: EXECUTION_FAILED, fallbackReply: It is out of order., errorId: {$matches: .+}}

- name: a crash, a bad result and an absent upstream
  steps:
    - call: {name: fail, arguments: {text: crash}}
      expect: {error: {code: WORKER_CRASHED, execution: EXECUTION_UNKNOWN}}
    - call: {name: fail, arguments: {text: output}}
      expect: {error: {code: INVALID_OUTPUT, execution: EXECUTION_FINISHED}}
    - call: {name: fail, arguments: {text: upstream}}
      expect: {error: {code: UPSTREAM_UNAVAILABLE, retryAfterMs: 1500}}

- name: an open circuit
  steps:
    - {repeat: 5, call: {name: broken, arguments: '{"size": $INDEX}'}, expect: {error: {code: EXECUTION_FAILED}}}
    - call: {name: broken, arguments: {size: 5}}
      expect: {error: {code: CIRCUIT_OPEN, execution: EXECUTION_NOT_STARTED}}

- name: no room in time
  steps:
    - {start: first, call: {name: watch, arguments: {folder: $FOLDER}}}
    - lines: {started: 1}
    - call: {name: watch, arguments: {folder: $FOLDER}, timeoutMs: 100}
      expect: {error: {code: OVERLOADED, execution: EXECUTION_NOT_STARTED}}
    - touch: go
    - {finish: first, expect: {ok: true}}

- name: the error in a typed rpc's status
  steps:
    - typed: {address: $ADDRESS, method: /conformance.Probe/Find}
      expect: {error: {code: INVALID_RESOURCE_KEY, violations: [{field: key}]}}
    - typed: {address: $ADDRESS, method: /conformance.Probe/Explode}
      expect: {error: {code: EXECUTION_FAILED, fallbackJson: '{"text":"unknown"}'}}
    - typed: {address: $ADDRESS, method: /conformance.Probe/Absent}
      expect: {error: null}
    - typed: {address: $ADDRESS, method: /conformance.Probe/Echo}
      expect: {error: null}
