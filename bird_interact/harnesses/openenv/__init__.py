"""OpenEnv: our server, our tasks as a package, and AgentEnv bundles."""
