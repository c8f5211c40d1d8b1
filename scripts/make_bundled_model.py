"""Train the bundled model, on the simulator alone. It takes under two hours on two cores."""

import tdgs_pipeline as tdgs
from tdgs_pipeline.similarity.model import BUNDLED


def halfway(first: tdgs.Model, second: tdgs.Model) -> tdgs.Model:
    """Changes `second`. Their mean makes fewer runs of false alarms on real shots than either."""
    earlier = first.classifier.state_dict()
    weights = second.classifier.state_dict().items()
    second.classifier.load_state_dict({name: ((each + earlier[name]) / 2).half() for name, each in weights})
    return second.with_operating_point(first.operating_point)


if __name__ == "__main__":
    first = tdgs.train(config="bundled", progress=True).model
    halfway(first, tdgs.train(start=first, config="bundled_finish", progress=True).model).save(BUNDLED)
