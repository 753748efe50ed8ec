"""Ask and tell: what was requested, what came back, and what a study believes as a result.

`study` has the public class. A result passes through these, in this order:

    judging       what a returned value or an exception means
    telling       the rules for a result that a person tells
    ledger        writes requests, evaluations and verdicts
    standing      derives from them where each graph stands, and what has been spent
    history_view  shows that to a strategy
    choosing      queues the strategy's next batch, which `proposals` checks and keeps

The rest keep a study the same study: its `candidates`, `settings`, `priors`, `versions` and
`stored_code`.
"""
