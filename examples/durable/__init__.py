"""One purchase workflow that waits for a reviewer, on DBOS and on Temporal.

`approval` is the step that asks, claims, buys and reports. `callbacks` receives the gate's signed callbacks, and `shop`
is a folder that stands in for your own systems. A timer also wakes the workflow, and each tick adds to its history, so
lengthen `recheck_every` for waits of weeks.

To try it, start a gate with the configuration in docs/reference/integrations.md. Then, in a checkout after `make
install`, with SAYSO_URL, PURCHASES_KEY and CALLBACK_SECRET set:

    export SAYSO_KEY=$PURCHASES_KEY CALLBACK_URL=http://127.0.0.1:8080/sayso SHOP=$(mktemp -d)
    mkdir "$SHOP/A-17"
    echo '{"bolt": "0.10"}' > "$SHOP/prices.json"
    echo '{"sku": "bolt", "count": 5}' > "$SHOP/A-17/order.json"

    DBOS_DATABASE_URL=postgresql://localhost/purchases .venv/bin/python -m examples.durable.on_dbos A-17
    # or, beside `temporal server start-dev`:
    TEMPORAL_ADDRESS=localhost:7233 .venv/bin/python -m examples.durable.on_temporal A-17

Kill the worker, answer the card, and run the same command again. `purchases.jsonl` and `result.json` appear in the
order's folder. Outside a checkout, install this repository's client/, standardwebhooks, and dbos or temporalio.
"""
