"""Ask and tell: what was requested, what came back, and what a study believes as a result.

`study` has the public class. A result passes through these, in this order:

    judging       what a returned value or an exception means
    telling       the rules for a result that a person tells
    ledger        writes requests, evaluations and verdicts
    standing      derives from them where each graph stands, and what has been spent
    history_view  shows that to a strategy
    choosing      queues the strategy's next batch, which `proposals` checks and keeps

What a study holds:

    candidates    its graphs; `window` and `moving` renew those of an open space
    prices        what each evaluation costs
    priors        earlier studies to learn from
    stored_code   the way back to its problem and strategy, when it is reopened

What may change:

    settings      refuses to resume under other settings; `changes` puts the difference in words
    revising      takes over a new goal or new limits
    versions      deals with a new evaluator; `disagreement` notices a noisy one
"""
