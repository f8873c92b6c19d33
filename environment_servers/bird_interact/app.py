"""NeMo Gym's way in: start the BIRD-Interact server from Gym's configuration."""

import os
import sys
from pathlib import Path

from bird_interact import InfrastructureError, InputError
from bird_interact.serving import BirdInteractEnvironmentServer
from bird_interact.serving.gym import settings_from_gym
from bird_interact.serving.janitor import janitor


def main() -> None:
    from nemo_gym.global_config import NEMO_GYM_CONFIG_PATH_ENV_VAR_NAME, get_global_config_dict
    from omegaconf import OmegaConf

    config = OmegaConf.to_container(get_global_config_dict(), resolve=True)
    try:
        settings = settings_from_gym(config, os.environ[NEMO_GYM_CONFIG_PATH_ENV_VAR_NAME], Path(__file__).parents[2])
        if not config.get("dry_run"):
            with janitor(settings):
                BirdInteractEnvironmentServer(settings).run_forever()
    except (InputError, InfrastructureError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
