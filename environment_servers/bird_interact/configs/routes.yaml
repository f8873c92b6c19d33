# Which server plays each taskset. `gym eval run --no-serve` needs this file too.
environment_server_routes:
  bird_interact_a: bird_interact_a
  bird_interact_c: bird_interact_c
