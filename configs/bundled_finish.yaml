# The second stage of the bundled model, from the result of bundled.yaml.

rounds: 3
steps_per_round: 650
repeats: 3
learning_rate: 0.0007
precision: bf16-mixed
