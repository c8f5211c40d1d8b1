# How `tdgs train` adapts a model to your shots. A file given to --config overrides only the keys that it names.

architecture: null      # null continues from the starting model; a mapping starts a new classifier from scratch
operating_point: null   # null keeps the starting model's; or, for instance, {degree: 0.9, cut: 0.5}
rounds: 3               # a checkpoint follows each round
averaged_rounds: 1      # the result is the mean of so many last rounds, at most 3; that steadies a long run
steps_per_round: 130
channels_per_step: 768
repeats: 2              # how often each example is learned from
learning_rate: 0.00025
simulated_share: 0.7    # the share of examples from the simulator, which keep the model general
held_out_share: 0.25    # the share of shots kept back to test the result
most_shots: 200         # of a larger archive, this many arrays are drawn by lot
devices: 1              # more than one trains with DDP
workers: 1              # processes that prepare examples, per device
precision: 32-true      # or bf16-mixed, where the hardware has it
