# The method in its plain form, as an interpretable baseline.

architecture: {classifier: distances, width: 64}
# One pair alone is weak evidence, so one similar partner must not clear a channel.
operating_point: {degree: 0.7, cut: 0.5}
rounds: 4
steps_per_round: 400
repeats: 6
learning_rate: 0.01
simulated_share: 0.1
