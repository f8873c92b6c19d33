# A server for each mode, played by Gym's simple_agent on the example database.
config_paths: [environment_servers/bird_interact/configs/routes.yaml]

# What the two servers share: any setting of `bird-interact serve`; see docs/gym.md. A server's own settings win.
# The other files in this folder override parts of it.
bird_interact_settings:
  database_dir: data/example
  sandbox_provider: local
  engine: null
  docker: {}
  tool_transports: [direct_http]
  resend_conversation: true # simple_agent keeps no history between turns
  agent: null # a built-in agent in place of agent_server
  agent_model: null
  user_model: null # the offline user; or {type: responses_api_models, name: ...}
  user_model_options: {timeout_seconds: 120, retries: 2}

bird_interact_a:
  environment_servers:
    bird_interact:
      entrypoint: app.py
      mode: a
      agent_server: {type: responses_api_agents, name: bird_interact_simple_agent}

bird_interact_c:
  environment_servers:
    bird_interact:
      entrypoint: app.py
      mode: c
      agent_server: {type: responses_api_agents, name: bird_interact_simple_agent}

bird_interact_simple_agent:
  responses_api_agents:
    simple_agent:
      entrypoint: app.py
      model_server: {type: responses_api_models, name: policy_model}
      max_steps: 60
      datasets:
        - name: example
          type: example
          taskset: bird_interact_a
          jsonl_fpath: environment_servers/bird_interact/data/example.jsonl
        - name: example
          type: example
          taskset: bird_interact_c
          jsonl_fpath: environment_servers/bird_interact/data/example.jsonl
