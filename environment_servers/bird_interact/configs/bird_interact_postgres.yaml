# A private PostgreSQL server for each mode. PostgreSQL must be installed.
config_paths: [environment_servers/bird_interact/configs/bird_interact.yaml]

bird_interact_settings:
  engine: postgres
