# The bundled model: from scratch, on the simulator alone.

architecture: {classifier: context, width: 32}
rounds: 30
steps_per_round: 1000
channels_per_step: 768
repeats: 2
learning_rate: 0.004
precision: bf16-mixed
