# The first stage of the bundled model: from scratch, on the simulator alone.

architecture: {classifier: context, width: 32, sweeps: 2}
# Faults are more frequent in the simulator than in real shots, which the cut makes up for.
operating_point: {degree: 1, cut: 0.15}
rounds: 18
averaged_rounds: 2
steps_per_round: 1450
channels_per_step: 768
repeats: 4
learning_rate: 0.004
precision: bf16-mixed
