- name: a Unix socket
  connect: {address: $SOCKET}
  steps:
    - {call: {name: echo}, expect: {ok: true}}

- name: TLS with a token
  sidecar: secure
  connect: {ca: $CA, token: $TOKEN}
  steps:
    - {call: {name: echo}, expect: {ok: true}}
    - {batch: {calls: [{name: echo}]}, expect: {outcomes: [{ok: true}]}}

- name: a wrong token is refused, and a new one is used at once
  sidecar: secure
  connect: {ca: $CA, token: wrong}
  steps:
    - {call: {name: echo}, expect: {error: &denied {code: PERMISSION_DENIED, execution: EXECUTION_NOT_STARTED}}}
    - {list: {format: openai}, expect: {raised: *denied}}
    - token: {token: $TOKEN}
    - {start: earlier, call: {name: charge, arguments: {folder: $FOLDER}}}
    - lines: {started: 1}
    - token: {token: wrong}
    - {call: {name: echo}, expect: {error: *denied}}
    - touch: go
    - {finish: earlier, expect: {ok: true}}

- name: a token that cannot be sent is not quoted
  sidecar: secure
  connect: {ca: $CA, token: "hunter2\n"}
  steps:
    - {call: {name: echo}, expect: {misuse: {$matches: '^(?!.*hunter2).*newline'}}}

- name: a certificate from another authority is not trusted
  sidecar: secure
  connect: {ca: $OTHER_CA, token: $TOKEN, connectTimeoutMs: 300}
  steps:
    - {call: {name: echo}, expect: {error: &unreachable {code: UPSTREAM_UNAVAILABLE, execution: EXECUTION_NOT_STARTED}}}

- name: an absent sidecar
  connect: {address: "unix:$FOLDER/absent", connectTimeoutMs: 100}
  steps:
    - {call: {name: echo, callId: c}, expect: {callId: c, error: *unreachable}}
    - {batch: {calls: [{name: echo, callId: b}]}, expect: {outcomes: [{callId: b, error: *unreachable}]}}
    - {list: {format: openai}, expect: {raised: *unreachable}}

- name: a call that waits for the sidecar can be cancelled
  connect: {address: "unix:$FOLDER/absent"}
  steps:
    - {start: waiting, call: {name: echo}}
    - cancel: waiting
    - {finish: waiting, expect: {cancelled: true}}

- name: a sidecar that is killed in mid-call, and comes back
  sidecar: own
  steps:
    - {start: one, call: &charge {name: charge, arguments: {folder: $FOLDER}}}
    - {start: many, batch: {calls: [*charge]}}
    - lines: {started: 2}
    - signal: SIGKILL
    - finish: one
      expect: &lost
        content: {$matches: Do not repeat it}
        error: {code: UPSTREAM_UNAVAILABLE, execution: EXECUTION_UNKNOWN, fallbackReply: {$matches: Sorry}}
    - {finish: many, expect: {outcomes: [*lost]}}
    - touch: go
    - {start: next, call: *charge}
    - restart: true
    - {finish: next, expect: {ok: true}}
    - lines: {started: 3}

- name: a sidecar that shuts down answers its calls, and its successor the rest
  sidecar: own
  steps:
    - {start: old, call: *charge}
    - lines: {started: 1}
    - signal: SIGTERM
    - refusing: true
    - {start: new, call: {name: echo}}
    - touch: go
    - {finish: old, expect: {ok: true}}
    - restart: true
    - {finish: new, expect: {ok: true}}
    - lines: {started: 1}
