"""The gate, in layers: model, rules, engine, features, api. Each imports only those before it."""
