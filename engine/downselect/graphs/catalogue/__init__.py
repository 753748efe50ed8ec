"""From parts and rules to every distinct graph.

A design is settled in three steps, and each rule prunes at the first step that can see it:

    counts     how many of each part        `nodes`, `totals`
    degrees    how many edges on each port  `edges`, and that each kind's ports can pair up
    wiring     which port joins which       `connected`, `acyclic`, `loops`, `parallel`, `forbid`

Only the user's own functions, `rules` and `rewrite`, wait for a finished graph.

    part, catalogue   what users write
    plan              a catalogue's rules, checked and put in one form
    counts, kit       the first two steps. A kit is one choice of counts
    wiring, drawing   the third step, compiled: every way, or one at random
    partial           for both of those, which edge a partly wired design may get next
    assembly          wirings to a pool's arrays
    parsing           a graph back to its wiring
    steps             the three in turn, for every design
    finishing         the user's own functions
    listing           all the designs, as a pool
    sampling          random designs, and from them an estimate of how many there are
    editing           a design's neighbours
    diagnosis         why there is no design
"""
