# Tools over MCP alone. Gym's simple_agent cannot use MCP, so our simple agent plays, on Gym's policy model.
config_paths: [environment_servers/bird_interact/configs/bird_interact.yaml]

bird_interact_settings:
  agent: simple
  agent_model: {type: responses_api_models, name: policy_model}
  tool_transports: [mcp]
