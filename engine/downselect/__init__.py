"""Find the best k of many candidate graphs while evaluating only a few.

The folders, in the order in which they build on each other:

    base        errors, array helpers and files
    graphs      pools of candidate graphs, and the spaces that they come from
    formats     files to graphs, and back
    features    an encoder that turns any graph into numbers
    problem.py, evaluation.py, history.py, protocols.py
                what users and plug-ins write against
    models      learn from evaluations, and predict with uncertainty
    strategies  turn predictions into the next batch
    storage     the study's folder and its SQLite store
    study       ask and tell, and what is believed of each graph
    execution   runs evaluations, and decides whose fault a failure is
    analysis    a study's results as tables
    report      figures and the HTML page
    workflows   search, audit, compare and the plug-in contract
    cli         the commands

The public names are listed in `__init__.pyi`. Each is imported on first use, so that quick
commands such as `downselect status` do not load JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
