# promtool test rules tests/monitoring/rules_test.yml
rule_files:
  - ../../compose/prometheus/recording.yml
  - ../../compose/prometheus/alerts.yml
evaluation_interval: 1m
group_eval_order: [legato-recording, legato-alerts]

tests:
  - name: a busy, healthy server with one gap and one failover fires nothing
    interval: 1m
    input_series:
      - {series: legato_open_streams, values: 10x30}
      - {series: 'legato_ready_replicas{stage="talker"}', values: 1x10 0 1x18}
      - {series: 'legato_playbacks_total{continuous="true"}', values: 0+10x30}
      - {series: 'legato_playbacks_total{continuous="false"}', values: 0x10 1x19}
      - {series: 'legato_gaps_total{stage="talker"}', values: 0x10 9x19}
      - {series: 'legato_failovers_total{stage="talker"}', values: 0x10 4x19}
      - {series: 'legato_requests_total{outcome="complete"}', values: 0+10x30}
      - {series: 'legato_requests_total{outcome="invalid"}', values: 0+99x30}
      - {series: 'legato_requests_total{outcome="error"}', values: 0x30}
      - {series: 'legato_requests_total{outcome="refused"}', values: 0x30}
      - {series: 'legato_first_audio_seconds_bucket{le="0.2"}', values: 0+10x30}
      - {series: 'legato_first_audio_seconds_bucket{le="+Inf"}', values: 0+10x30}
      - {series: 'legato_stage_load{stage="talker"}', values: 0.7x30}
      - {series: 'legato_stage_ready{stage="talker"}', values: 1x30}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS{alertstate='firing'}[30m])", eval_time: 30m, exp_samples: []}
      - expr: legato:continuity:ratio_rate5m
        eval_time: 30m
        exp_samples: [{labels: legato:continuity:ratio_rate5m, value: 1}]

  - name: an idle server has no continuity, rather than a bad one
    interval: 1m
    input_series:
      - {series: 'legato_playbacks_total{continuous="true"}', values: 5x10}
      - {series: 'legato_first_audio_seconds_bucket{le="0.2"}', values: 5x10}
      - {series: 'legato_first_audio_seconds_bucket{le="+Inf"}', values: 5x10}
    promql_expr_test:
      - {expr: legato:continuity:ratio_rate5m, eval_time: 10m, exp_samples: []}
      - {expr: legato:first_audio_seconds:p95_5m, eval_time: 10m, exp_samples: []}

  - name: gaps blame the stage with most, across gateways
    interval: 1m
    input_series:
      - {series: 'legato_playbacks_total{continuous="true", instance="a"}', values: 0+90x10}
      - {series: 'legato_playbacks_total{continuous="false", instance="b"}', values: 0+10x10}
      - {series: 'legato_gaps_total{stage="talker", instance="a"}', values: 0+6x10}
      - {series: 'legato_gaps_total{stage="code2wav", instance="a"}', values: 0+4x10}
      - {series: 'legato_gaps_total{stage="code2wav", instance="b"}', values: 0+4x10}
    alert_rule_test:
      - alertname: LegatoListenersHearGaps
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, stage: code2wav}
            exp_annotations:
              summary: Over 1% of turns have gaps, mostly from waiting for code2wav.
              description: Look at that stage's step time, load and failovers. Its device may be shared or failing.

  - name: a server in every other kind of trouble
    interval: 1m
    input_series:
      - {series: 'legato_ready_replicas{stage="talker"}', values: 0x30}
      - {series: 'legato_ready_replicas{stage="code2wav"}', values: 1x30}
      - {series: 'legato_requests_total{outcome="complete"}', values: 0+80x30}
      - {series: 'legato_requests_total{outcome="refused"}', values: 0+10x30}
      - {series: 'legato_requests_total{outcome="error"}', values: 0+10x30}
      - {series: 'legato_first_audio_seconds_bucket{le="1.5"}', values: 0+5x30}
      - {series: 'legato_first_audio_seconds_bucket{le="5"}', values: 0+10x30}
      - {series: 'legato_first_audio_seconds_bucket{le="+Inf"}', values: 0+10x30}
      - {series: 'legato_failovers_total{stage="talker"}', values: 0+1x30}
      - {series: 'legato_stage_load{stage="code2wav", instance="busy"}', values: 0.9x30}
      - {series: 'legato_stage_ready{stage="code2wav", instance="busy"}', values: 1x30}
      - {series: 'legato_stage_load{stage="code2wav", instance="loading"}', values: 0x30}
      - {series: 'legato_stage_ready{stage="code2wav", instance="loading"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, stage) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LegatoGatewayDown"}', value: 1}
          - {labels: '{alertname="LegatoNoReplica", stage="talker"}', value: 1}
          - {labels: '{alertname="LegatoRefusingStreams"}', value: 1}
          - {labels: '{alertname="LegatoReplicasKeepFailing", stage="talker"}', value: 1}
          - {labels: '{alertname="LegatoRequestsFail"}', value: 1}
          - {labels: '{alertname="LegatoSlowFirstAudio"}', value: 1}
          - {labels: '{alertname="LegatoStageNearlyFull", stage="code2wav"}', value: 1}

  - name: one model's trouble is seen beside a healthy one
    interval: 1m
    input_series:
      - {series: legato_open_streams, values: 10x30}
      - {series: 'legato_ready_replicas{stage="talker"}', values: 1x30}
      - {series: 'legato_model_ready_replicas{model="studio", stage="talker"}', values: 0x30}
      - {series: 'legato_model_ready_replicas{model="quick", stage="talker"}', values: 1x30}
      - {series: 'legato_model_load{model="quick", stage="talker"}', values: 0.9x30}
      - {series: 'legato_pending_voices{model="quick"}', values: 1x30}
      - {series: 'legato_pending_voices{model="studio"}', values: 1x5 0x24}
    promql_expr_test:
      - expr: count by (alertname, model) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LegatoModelDown", model="studio"}', value: 1}
          - {labels: '{alertname="LegatoModelNearlyFull", model="quick"}', value: 1}
          - {labels: '{alertname="LegatoVoiceNotLoaded", model="quick"}', value: 1}
