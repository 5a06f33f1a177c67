- name: cancelling stops a tool that is free of side effects, and no other call
  steps:
    - {start: watching, call: {name: watch, arguments: {folder: $FOLDER}}}
    - {start: charging, call: {name: charge, arguments: {folder: $FOLDER}}}
    - lines: {started: 2}
    - cancel: watching
    - {finish: watching, expect: {cancelled: true}}
    - lines: {stopped: 1}
    - touch: go
    - {finish: charging, expect: {ok: true}}

- name: the late result of a cancelled call goes to nobody
  steps:
    - {start: charging, call: {name: charge, arguments: {folder: $FOLDER}}}
    - lines: {started: 1}
    - cancel: charging
    - {finish: charging, expect: {cancelled: true}}
    - touch: go
    - {call: {name: charge, arguments: {folder: $FOLDER}, callId: second}, expect: {callId: second}}

- name: cancelling a batch stops its calls
  steps:
    - {start: watching, batch: {calls: [{name: watch, arguments: {folder: $FOLDER}}]}}
    - lines: {started: 1}
    - cancel: watching
    - {finish: watching, expect: {cancelled: true}}
    - lines: {stopped: 1}

- name: closing the client answers what is in flight
  steps:
    - {start: one, call: {name: watch, arguments: {folder: $FOLDER}}}
    - {start: many, batch: {calls: [{name: charge, arguments: {folder: $FOLDER}}]}}
    - lines: {started: 2}
    - close: {}
    - {finish: one, expect: &closed {error: {code: CANCELLED, execution: EXECUTION_UNKNOWN}}}
    - {finish: many, expect: {outcomes: [*closed]}}
    - lines: {stopped: 1}
    - touch: go

- name: a context's deadline reaches the sidecar
  only: go
  steps:
    - {call: {name: nap, arguments: {size: 0}}, expect: {ok: true}}
    # On a busy machine the context may end before the sidecar's answer arrives.
    - call: {name: nap, arguments: {size: 90}, deadlineMs: 1000, traceId: $(d * 32), spanId: $(d * 16)}
      expect: {$any: [{error: {code: DEADLINE_EXCEEDED}}, {raised: {code: DEADLINE_EXCEEDED}}]}
    - logged: {trace_id: $(d * 32), code: DEADLINE_EXCEEDED}
