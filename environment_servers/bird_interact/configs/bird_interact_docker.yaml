# Databases and test cases in containers. Build the image first: docker build -t bird-interact-sandbox configs
config_paths: [environment_servers/bird_interact/configs/bird_interact.yaml]

bird_interact_settings:
  sandbox_provider: docker
  docker:
    image: ${oc.env:BIRD_INTERACT_IMAGE,bird-interact-sandbox}
