- name: a batch keeps its order and fails one by one
  steps:
    - batch:
        calls:
          - {name: echo, arguments: {text: a}, callId: "1"}
          - {name: find, arguments: {key: ""}, callId: "2"}
          - {name: whoami, context: {user: u}, callId: "3"}
      expect:
        outcomes:
          - {callId: "1", value: {text: a}}
          - {callId: "2", error: {code: INVALID_RESOURCE_KEY}}
          - {callId: "3", value: {text: u}}
    - {batch: {calls: []}, expect: {outcomes: []}}

- name: tools are listed in a provider's format
  steps:
    - list: {format: openai, query: sleeps for seconds, limit: 1}
      expect: {tools: [nap, read_result], definitions: [{type: function, function: {name: nap}}, {}]}

- name: an unknown format is refused as a whole
  steps:
    - {list: {format: morse}, expect: {refused: 3}}
    - {turn: {format: morse, response: {}}, expect: {refused: 3}}

- name: a turn answers a provider's response
  steps:
    - turn:
        format: anthropic
        response:
          role: assistant
          stop_reason: tool_use
          content:
            - {type: tool_use, id: t1, name: whoami, input: {}}
            - {type: tool_use, id: t2, name: find, input: {key: a}}
        runId: $FOLDER
        context: {user: u}
        traceId: 4bf92f3577b34da6a3ce929d0e0e4736
        spanId: 00f067aa0ba902b7
      expect:
        runId: $FOLDER
        cutOff: false
        outcomes: [{value: {text: u}}, {error: {code: RESOURCE_NOT_FOUND}}]
        messages: [{role: user, content: [{tool_use_id: t1}, {tool_use_id: t2, is_error: true}]}]
    - logged: {trace_id: 4bf92f3577b34da6a3ce929d0e0e4736}

- name: a conversation is trimmed to a budget
  steps:
    - trim:
        format: openai
        maxTokens: 300
        keepLastTurns: 1
        messages:
          - {role: user, content: $(many words here * 2000)}
          - {role: assistant, content: Noted.}
          - {role: user, content: 现在呢？}
      expect: {fits: true, droppedTurns: 1, messages: {$last: {role: user, content: {$matches: 现在呢？}}}}

- name: a document is stored behind a handle
  steps:
    - store: {title: Руководство, text: "# Начало\n$(Длинный текст. * 2000)"}
      expect: {handle: {$matches: .+}, prompt: {$matches: Руководство}}
