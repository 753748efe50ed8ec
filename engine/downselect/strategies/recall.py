from downselect.protocols import Recall


def estimate(history, chance):
    return Recall(0.5, 0, 1), chance
