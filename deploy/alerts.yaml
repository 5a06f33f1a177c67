# Prometheus alert rules. With the Prometheus Operator, `groups` is the `spec` of a PrometheusRule.
groups:
  - name: toolcar
    rules:
      - alert: ToolcarToolFailing
        expr: |
          sum by (job, gen_ai_tool_name) (rate(toolcar_faults_total{toolcar_fault="FAULT_SYSTEM"}[5m]))
            / sum by (job, gen_ai_tool_name) (rate(gen_ai_execute_tool_duration_seconds_count[5m]))
            > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of the calls of {{ $labels.gen_ai_tool_name }} fail in the tool or the sidecar.
          description: The log's "call failed" lines have the code, and the stack or the setting to raise.

      - alert: ToolcarBreakerOpen
        expr: max by (job, gen_ai_tool_name) (max_over_time(toolcar_breaker_state{state="open"}[2m])) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.gen_ai_tool_name }} is paused after repeated failures."
          description: Its callers get CIRCUIT_OPEN and the fallback until a trial call succeeds.

      - alert: ToolcarWorkersDying
        expr: sum by (job, cause) (increase(toolcar_worker_deaths_total{cause=~"crash|memory"}[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: Workers keep dying ({{ $labels.cause }}).
          description: The log names the module. If the cause is memory, see --worker-memory-mb.

      - alert: ToolcarCallsQueueing
        expr: |
          histogram_quantile(0.95,
            sum by (job, gen_ai_tool_name, le) (rate(toolcar_queue_wait_seconds_bucket[5m]))
          ) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Calls of {{ $labels.gen_ai_tool_name }} wait over 250 ms to start.
          description: Raise --max-workers or the tool's max_concurrency, or add CPU or replicas.

      - alert: ToolcarModelStruggling
        expr: |
          sum by (job, gen_ai_tool_name) (rate(gen_ai_execute_tool_duration_seconds_count{
            error_type=~"INVALID_JSON|INVALID_ARGUMENTS|INVALID_RESOURCE_KEY|LOOP_DETECTED|RETRIES_EXHAUSTED"
          }[30m]))
            / sum by (job, gen_ai_tool_name) (rate(gen_ai_execute_tool_duration_seconds_count[30m]))
            > 0.25
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The model gets over a quarter of its calls of {{ $labels.gen_ai_tool_name }} wrong.
          description: The log's violations name the fields whose descriptions need work.
