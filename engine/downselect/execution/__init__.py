"""Running evaluations: where they run, when to stop, and whose fault a failure is.

A run, from the outside in:

    plan             the budget and the other arguments of a run
    runner           takes the study, mends what the last run left, and tidies up
    scheduling       keeps the workers busy
    budget           what may still be spent
    clock            the limit on wall time
    flight           starts each evaluation, and hands its outcome to the fault policy
    faults           the fault policy, which stores each outcome and says whose fault a failure is
    failure_kinds    the kinds of failure that have proved to be the design's
    streaks          failures in a row, which point to the machine or to one worker
    supervising      decides when a level's failures call for a control, a repeat or a stop
    controls         evaluates graphs again to test the machine, and waits out an outage
    evaluator_check  tests an evaluator that was edited; `evaluator_watch` notices the edit
    stopping         the reasons to stop

Where an evaluation happens:

    places           this process, workers, or an executor; `dask_cluster` is one more
    worker           a child process, to which `shipping` sends the evaluator
    evaluator        calls the user's function, and always gives an `Outcome`
    command          runs an outside program in one of the `jobs` folders; see `program_output`

`by_hand` is for evaluations that a person runs.
"""
