"""Models: each learns from the evaluated graphs and predicts the others (`protocols.Model`).

    gaussian    a Gaussian process, on the `kernels`
    classifier  a graph network that classifies against several thresholds
    surrogate   a graph network that predicts the arrays that evaluations return
    blend       several models as one
    graphconv   the classifier of the paper's method

The networks share these, each of which builds on the next:

    learner     fits a network to labels, starting from its last weights
    optimizers  the direction of each step
    training    the compiled programs that start, train and apply a network
    packing     graphs of mixed sizes as batches of a few fixed shapes
    network     the default architecture, and pooling for others

To add a model, write a class with `score`. Search with it as `ds.Likeliest(model)` or
`ds.Guided(model)`, and test it with the checks in `ds.CONTRACT`.
"""
