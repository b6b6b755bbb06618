groups:
  - name: legato-recording
    rules:
      # The three figures to read together: each can be bought with the other two.
      - record: legato:continuity:ratio_rate5m
        expr: |
          sum(rate(legato_playbacks_total{continuous="true"}[5m]))
          / (sum(rate(legato_playbacks_total[5m])) > 0)
      - record: legato:first_audio_seconds:p95_5m
        expr: histogram_quantile(0.95, sum by (le) (rate(legato_first_audio_seconds_bucket[5m]))) >= 0
      - record: legato:refused:ratio_rate5m
        expr: |
          sum(rate(legato_requests_total{outcome="refused"}[5m]))
          / (sum(rate(legato_requests_total{outcome!="invalid"}[5m])) > 0)

      - record: legato:failed:ratio_rate5m
        expr: |
          sum(rate(legato_requests_total{outcome="error"}[5m]))
          / (sum(rate(legato_requests_total{outcome!="invalid"}[5m])) > 0)
      - record: stage:legato_gaps:increase5m
        expr: sum by (stage) (increase(legato_gaps_total[5m]))
      # A replica that is still loading would thin the average.
      - record: stage:legato_stage_load:avg
        expr: avg by (stage) (legato_stage_load and legato_stage_ready == 1)
