"""Three design problems whose evaluators solve real physics and return fields.

`truss`, `water` and `grid` each hold a problem's designs and its evaluator. `stiffness`,
`hydraulics` and `power_flow` are their solvers, which work on arrays and know nothing of graphs.
"""
