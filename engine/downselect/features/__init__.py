"""Graphs as numbers, from their structure and visible attributes alone.

An `Encoder` is fitted once, on a study's first pool, and then applies to any graphs.

    attributes  labels, numbers and vectors on nodes, edges and graphs
    measures    what a graph's structure gives: totals, `diffusion` and `flow`
    scaling     standardising and whitening those
    encoder     the fitted vocabularies and scalers, and the dense features that they give
    structure   those dense features for a whole pool
    counts      sparse counts of substructures, for kernels and trees
    centrality  the node features of the paper's method
    stored      the encoder's file in a study's folder
    cache       the features' files, which may be deleted
    pieces      a pool in pieces of bounded size
    loops       the compiled inner loops
"""
