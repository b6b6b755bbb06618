groups:
  - name: legato-alerts
    rules:
      # One alert, labelled with the stage that caused most gaps. It does not wait: the count of turns
      # keeps a single unlucky one from firing it.
      - alert: LegatoListenersHearGaps
        expr: |
          topk(1, stage:legato_gaps:increase5m > 0)
          and on () legato:continuity:ratio_rate5m < 0.99
          and on () sum(increase(legato_playbacks_total{continuous="false"}[5m])) >= 3
        labels: {severity: critical}
        annotations:
          summary: Over 1% of turns have gaps, mostly from waiting for {{ $labels.stage }}.
          description: Look at that stage's step time, load and failovers. Its device may be shared or failing.

      - alert: LegatoNoReplica
        expr: min by (stage) (legato_ready_replicas) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A gateway has no ready {{ $labels.stage }} replica, and cannot speak.
          description: The gateway's /health gives the reason. A first download of a large model also fires this.

      # These two are for a gateway with several models, whose totals hide the state of each.
      - alert: LegatoModelDown
        expr: |
          min by (model, stage) (legato_model_ready_replicas) == 0
          unless on (stage) min by (stage) (legato_ready_replicas) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The model {{ $labels.model }} has no ready {{ $labels.stage }} replica.
          description: The gateway's /health gives the reason. Its other models go on.

      - alert: LegatoModelNearlyFull
        expr: |
          avg by (model, stage) (avg_over_time(legato_model_load[5m])) > 0.8
          unless on (stage) avg_over_time(stage:legato_stage_load:avg[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} replicas of {{ $labels.model }} are over 80% booked.

      - alert: LegatoVoiceNotLoaded
        expr: max by (model) (legato_pending_voices) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A voice of {{ $labels.model }} has not loaded for 15 minutes.
          description: The gateway's /health names it, and gives the reason if it has failed.

      - alert: LegatoGatewayDown
        expr: absent(legato_open_streams)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus can scrape no gateway.

      - alert: LegatoRequestsFail
        expr: legato:failed:ratio_rate5m > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error."
          description: The gateway logs each with its request id and cause.

      - alert: LegatoRefusingStreams
        expr: legato:refused:ratio_rate5m > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are refused for load."
          description: legato_refusals_total says what is full. Add replicas of that stage.

      - alert: LegatoSlowFirstAudio
        expr: legato:first_audio_seconds:p95_5m > 1.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One turn in twenty waits over 1.5 s for its first audio.
          description: A stage that is slower than real time holds back the start. See its real-time factor.

      - alert: LegatoStageNearlyFull
        expr: avg_over_time(stage:legato_stage_load:avg[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} replicas are over 80% booked, and will soon refuse streams.

      - alert: LegatoReplicasKeepFailing
        expr: sum by (stage) (increase(legato_failovers_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Turns have been leaving {{ $labels.stage }} replicas for 15 minutes.
