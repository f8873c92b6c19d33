# bird-interact serve --config configs/serve.yaml
# Paths are relative to this file. Every setting is listed in docs/server.md.
mode: a
tasks: ../data/example/tasks.jsonl
agent: gym:http://127.0.0.1:8081
tool_transports: [direct_http]
port: 8080
turn_timeout_seconds: 1800
