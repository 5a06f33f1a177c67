- name: an object goes in and a value comes out
  steps:
    - call: {name: echo, arguments: {text: hello}, callId: c1}
      expect: {ok: true, value: {text: hello}, callId: c1, error: null, repairs: []}
    - call: {name: echo}
      expect: {ok: true}

- name: the model's text is passed on untouched and its repair reported
  steps:
    - call: {name: echo, arguments: '{"text": "a",}'}
      expect: {value: {text: a}, repairs: [trailing_comma]}

- name: text in any script comes back the same
  steps:
    - call: {name: echo, arguments: {text: &text "\uFEFF订单 שלום हिन्दी 👩‍👩‍👧 e\u0301 \0 \u2028 <&> \"\\"}, callId: 呼叫}
      expect: {value: {text: *text}, callId: 呼叫}

- name: broken text fails its own call and no other
  steps:
    - {start: other, call: {name: charge, arguments: {folder: $FOLDER}}}
    - lines: {started: 1}
    - call: {name: echo, arguments: "{\"text\": \"\\\ud800\"}"}
      expect: {error: {code: INVALID_JSON}}
    - touch: go
    - {finish: other, expect: {ok: true}}

- name: 64-bit integers are exact
  steps:
    - call:
        name: echo
        arguments: {}
        integers: {signed: "-9223372036854775808", unsigned: "9007199254740993"}
      expect: {value: {signed: "-9223372036854775808", unsigned: "9007199254740993"}, repairs: []}
    - call: {name: echo, arguments: '{"signed": 9007199254740991, "unsigned": 18446744073709551615}'}
      expect: {value: {signed: 9007199254740991, unsigned: "18446744073709551615"}}

- name: large arguments arrive whole
  steps:
    - call: {name: echo, arguments: {text: $(界 * 300000)}}
      expect: {value: {text: $(界 * 300000)}}

- name: a result past gRPC's usual limit is whole in the value and short in the content
  steps:
    - call: {name: produce, arguments: {size: 5000000}}
      expect: {value: {text: $(x * 5000000)}, content: {$matches: '^.{1,500000}$'}}

- name: the application's context fills a hidden field
  steps:
    - call: {name: whoami, context: {user: Zoë}}
      expect: {value: {text: Zoë}}

- name: more concurrent calls than a frame holds each get their own answer
  steps:
    - together: 300
      call: {name: echo, arguments: {text: n$INDEX}}
      expect: {value: {text: n$INDEX}}

- name: a slow call holds up no other
  steps:
    - {start: slow, call: {name: charge, arguments: {folder: $FOLDER}}}
    - lines: {started: 1}
    - {call: {name: echo}, expect: {ok: true}}
    - touch: go
    - {finish: slow, expect: {value: {text: done}}}

- name: a call carries the current span
  steps:
    - call: {name: find, arguments: {key: a}, traceId: 0af7651916cd43dd8448eb211c80319c, spanId: b7ad6b7169203331}
      expect: {ok: false}
    - logged: {trace_id: 0af7651916cd43dd8448eb211c80319c}
