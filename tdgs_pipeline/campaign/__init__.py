"""Many shots in one folder of outputs: judged in order, resumed, and watched."""
