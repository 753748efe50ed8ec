"""Models: each fits on the known graphs and scores the rest."""
