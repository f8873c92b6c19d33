# The Codex CLI plays, on Gym's policy model, with the tools over MCP.
config_paths: [environment_servers/bird_interact/configs/bird_interact.yaml]

bird_interact_settings:
  agent: codex
  agent_model: {type: responses_api_models, name: policy_model}
  tool_transports: [mcp]
