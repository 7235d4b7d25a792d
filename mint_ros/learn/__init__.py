"""UA-DQN, its training, and the baselines that it is compared with."""
