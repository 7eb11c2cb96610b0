# Example Prometheus rules, for a scrape job named `sayso`. All replicas give the same figures, hence `max`.
# The thresholds are a start, not tuned on a real deployment. A dropped callback has no metric, and shows in the log.
groups:
  - name: sayso
    rules:
      - alert: SaysoDown
        expr: up{job="sayso"} == 0 or absent(up{job="sayso"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A gate, or its database, does not answer
          description: With no gate, every guarded action is refused. Look at /readyz and the log.

      - alert: SaysoRequestWaiting
        expr: max(sayso_pending_age_seconds) > 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A request has waited four hours for a decision
          description: Open the inbox, and check that its route has somebody present.

      - alert: SaysoOutboxLagging
        expr: max(sayso_outbox_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A card or callback has waited five minutes to be sent
          description: A chat or a receiver is down, or is limiting the rate. Run `sayso doctor`.

      - alert: SaysoDeliveriesFailing
        expr: max(sayso_failing_deliveries) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Deliveries keep failing
          description: With log_level = "info", the log names the destination and the cause.

      - alert: SaysoCardsAbandoned
        expr: max(sayso_abandoned_cards) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A chat refused a card for good in the last day
          description: The bot was blocked or removed, or a chat id is wrong. Run `sayso doctor`.

      - alert: SaysoSealerLagging
        expr: max(sayso_sealer_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Audit events are not being sealed
          description: They can be changed unseen until they are. Check secret_keys, and run `sayso audit verify`.

      - alert: SaysoTimersLagging
        expr: max(sayso_timer_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Escalations and expiries are late
          description: Look for `background work failed` in the log.

      - alert: SaysoClaimsWithoutOutcome
        expr: max(sayso_claims_without_outcome) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An approved action was claimed, and nobody said how it ended
          description: It may or may not have run, and will not run again. Check the system that it acts on.
