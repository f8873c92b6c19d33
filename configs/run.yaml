# bird-interact run --config configs/run.yaml --out runs/first
# Paths are relative to this file. Every setting is listed in docs/configuration.md.
tasks: ../data/example/tasks.jsonl
mode: a
agent: simple
repeats: 1
concurrency: 8
agent_model:
  name: my-model
  base_url: http://127.0.0.1:8000/v1
user_model:
  name: my-model
  base_url: http://127.0.0.1:8000/v1
